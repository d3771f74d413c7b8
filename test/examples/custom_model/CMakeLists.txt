trpc_test(custom_model_test trpc_hello_proto)
add_dependencies(custom_model_test custom_model_server)
target_compile_definitions(custom_model_test PRIVATE
  SERVER_PROGRAM="$<TARGET_FILE:custom_model_server>" SERVER_YAML="${PROJECT_SOURCE_DIR}/examples/custom_model/server.yaml")
