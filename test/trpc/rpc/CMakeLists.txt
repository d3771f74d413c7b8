trpc_test(rpc_test trpc_hello_proto)
