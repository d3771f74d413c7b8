include_directories("${PROJECT_SOURCE_DIR}")

foreach(server IN ITEMS echo_server forward_server)
  trpc_program(${server} ${server}.cc)
  target_link_libraries(${server} PRIVATE trpc_hello_proto)
endforeach()

trpc_program(tlv_echo_server tlv_echo_server.cc)
target_link_libraries(tlv_echo_server PRIVATE trpc)

file(GLOB sources CONFIGURE_DEPENDS micro/*.cc)
if(sources)
  find_package(benchmark CONFIG REQUIRED)
  find_package(Boost CONFIG REQUIRED COMPONENTS fiber)
  trpc_program(micro_benchmarks ${sources})
  target_link_libraries(micro_benchmarks PRIVATE trpc_hello_proto Boost::fiber benchmark::benchmark_main)
endif()
