trpc_test(fleet_test trpc_hello_proto)
trpc_add_protos(fleet_test stock.proto)
