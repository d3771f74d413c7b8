trpc_test(http_test trpc_hello_proto OpenSSL::SSL)
