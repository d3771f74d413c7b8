trpc_test(buffer_test trpc_runtime)
