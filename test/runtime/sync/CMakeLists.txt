trpc_test(sync_test trpc::runtime)
