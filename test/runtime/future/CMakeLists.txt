trpc_test(future_test trpc::runtime)
