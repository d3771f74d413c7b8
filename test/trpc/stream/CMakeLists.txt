trpc_test(stream_test trpc_bench_proto absl::strings)
add_dependencies(stream_test bench_server bench_client streams_example)
target_compile_definitions(stream_test PRIVATE
  PROGRAMS="${PROJECT_BINARY_DIR}/bin" TRPC_CAPTURES="${PROJECT_SOURCE_DIR}/../shared/trpc_wire.json")
