trpc_test(net_test trpc_runtime)
