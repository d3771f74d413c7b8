# gRPC's own definitions of its interoperability tests, from Debian's grpc-proto.
find_path(TRPC_GRPC_PROTO_DIR grpc/testing/test.proto PATHS /usr/share/grpc-proto)
if(NOT TRPC_GRPC_PROTO_DIR)
  message(STATUS "grpc/testing/test.proto was not found, so the gRPC interop programs are left out")
  return()
endif()

set(protos empty.proto messages.proto test.proto)
list(TRANSFORM protos PREPEND "${TRPC_GRPC_PROTO_DIR}/grpc/testing/")
add_library(grpc_interop_proto STATIC)
trpc_add_protos(grpc_interop_proto ${protos} IMPORT_DIRS "${TRPC_GRPC_PROTO_DIR}")
# The generated code uses the fields that these files mark as deprecated.
target_compile_options(grpc_interop_proto PRIVATE -Wno-deprecated-declarations)

foreach(role IN ITEMS server client)
  trpc_program(grpc_interop_${role} ${role}.cc)
  target_link_libraries(grpc_interop_${role} PRIVATE grpc_interop_proto absl::strings gflags)
endforeach()
