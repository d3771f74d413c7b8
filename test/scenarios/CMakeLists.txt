trpc_program(fleet_node fleet_node.cc)
target_link_libraries(fleet_node PRIVATE trpc_hello_proto)
