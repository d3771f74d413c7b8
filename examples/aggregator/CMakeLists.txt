add_library(search_proto STATIC)
trpc_add_protos(search_proto search.proto)

trpc_program(aggregator main.cc)
target_include_directories(aggregator PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(aggregator PRIVATE search_proto)
