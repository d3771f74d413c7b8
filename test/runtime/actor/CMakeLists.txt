trpc_test(actor_test trpc::runtime)
