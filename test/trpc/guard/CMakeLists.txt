trpc_test(guard_test trpc_hello_proto)
target_compile_definitions(guard_test PRIVATE TRPC_EXAMPLE_CONFIG="${PROJECT_SOURCE_DIR}/examples/filters/server.yaml")
