trpc_test(tls_test trpc_hello_proto OpenSSL::SSL)
