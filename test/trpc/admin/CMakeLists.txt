trpc_test(admin_test trpc_hello_proto OpenSSL::SSL)
