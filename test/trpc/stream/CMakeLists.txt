trpc_test(stream_test trpc_stream_proto absl::strings)
add_dependencies(stream_test stream_server stream_bench streams_example)
target_compile_definitions(stream_test PRIVATE
  PROGRAMS="${PROJECT_BINARY_DIR}/bin" TRPC_CAPTURES="${PROJECT_SOURCE_DIR}/../shared/trpc_wire.json")
