trpc_program(streams_example main.cc)
trpc_add_protos(streams_example numbers.proto)
target_include_directories(streams_example PRIVATE "${PROJECT_SOURCE_DIR}")
