# The benchmarks and tests use this service too.
add_library(trpc_hello_proto STATIC)
trpc_add_protos(trpc_hello_proto helloworld.proto)

trpc_program(helloworld_server server.cc)
target_link_libraries(helloworld_server PRIVATE trpc_hello_proto)

trpc_program(helloworld_client client.cc)
target_link_libraries(helloworld_client PRIVATE trpc_hello_proto)
