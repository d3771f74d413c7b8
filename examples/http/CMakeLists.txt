trpc_program(catalog_server server.cc)
trpc_program(catalog_client client.cc)

add_library(trpc_catalog_proto STATIC)
trpc_add_protos(trpc_catalog_proto catalog.proto)
target_link_libraries(catalog_server PRIVATE trpc_catalog_proto)
target_link_libraries(catalog_client PRIVATE trpc_catalog_proto)
