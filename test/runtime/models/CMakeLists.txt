trpc_test(models_test trpc::runtime)
