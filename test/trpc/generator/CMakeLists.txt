trpc_test(generator_test)
trpc_add_protos(generator_test protos/awkward.proto protos/v1/item.proto protos/v2/item.proto IMPORT_DIRS protos)

get_property(protoc GLOBAL PROPERTY TRPC_PROTOC)
set_property(SOURCE build_test.cc PROPERTY COMPILE_DEFINITIONS
  PROTOC_PROGRAM="${protoc}"
  PLUGIN_PROGRAM="$<TARGET_FILE:protoc-gen-trpc>"
  CMAKE_PROGRAM="${CMAKE_COMMAND}"
  CMAKE_GENERATOR_NAME="${CMAKE_GENERATOR}"
  PROTOS_MODULE="${PROJECT_SOURCE_DIR}/cmake/Protos.cmake"
  LIBPROTOBUF_VERSION="${Protobuf_VERSION}")
