trpc_test(grpc_test trpc_hello_proto PkgConfig::nghttp2)
