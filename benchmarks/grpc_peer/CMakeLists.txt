# The same benchmarks on gRPC C++, to compare with. They are built only when asked for by name.
# Not through pkg-config, which takes minutes over its many Abseil dependencies.
find_library(TRPC_GRPC_LIBRARY grpc++)
find_program(TRPC_GRPC_CPP_PLUGIN grpc_cpp_plugin)
if(NOT TRPC_GRPC_LIBRARY OR NOT TRPC_GRPC_CPP_PLUGIN)
  return()
endif()

set(hello "${PROJECT_SOURCE_DIR}/examples/helloworld")
set(protos "${hello}/helloworld.proto" "${PROJECT_SOURCE_DIR}/benchmarks/stream.proto"
           "${PROJECT_SOURCE_DIR}/benchmarks/nested.proto")
set(stubs helloworld.grpc.pb.cc helloworld.grpc.pb.h stream.grpc.pb.cc stream.grpc.pb.h nested.grpc.pb.cc nested.grpc.pb.h)
add_custom_command(
  OUTPUT ${stubs}
  COMMAND protobuf::protoc "-I${hello}" "-I${PROJECT_SOURCE_DIR}/benchmarks"
          "--plugin=protoc-gen-grpc=${TRPC_GRPC_CPP_PLUGIN}" --grpc_out=. ${protos}
  DEPENDS ${protos}
  VERBATIM)
add_custom_target(grpc_peer_protos DEPENDS ${stubs})
set_property(GLOBAL APPEND PROPERTY TRPC_PROTO_STEPS grpc_peer_protos)

add_library(grpc_peer_stubs STATIC ${stubs})
set_target_properties(grpc_peer_stubs PROPERTIES UNITY_BUILD ON)
add_dependencies(grpc_peer_stubs grpc_peer_protos)
target_include_directories(grpc_peer_stubs SYSTEM PUBLIC "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(grpc_peer_stubs PUBLIC trpc_bench_proto "${TRPC_GRPC_LIBRARY}" grpc gpr absl::synchronization gflags)

foreach(program IN ITEMS server client)
  trpc_program(grpc_peer_${program} ${program}.cc)
  target_link_libraries(grpc_peer_${program} PRIVATE grpc_peer_stubs)
endforeach()
