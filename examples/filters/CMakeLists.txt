trpc_program(filters_server main.cc)
target_include_directories(filters_server PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(filters_server PRIVATE trpc_hello_proto)
