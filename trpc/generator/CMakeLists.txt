# The plugin does not link the library, so stubs can be generated while that is still being built.
trpc_program(protoc-gen-trpc comments.cc main.cc names.cc stubs.cc)
add_executable(trpc::protoc-gen-trpc ALIAS protoc-gen-trpc)
target_include_directories(protoc-gen-trpc PRIVATE "${PROJECT_SOURCE_DIR}")
target_compile_features(protoc-gen-trpc PRIVATE cxx_std_20)
target_link_libraries(protoc-gen-trpc PRIVATE protobuf::libprotoc protobuf::libprotobuf absl::strings)
set_target_properties(protoc-gen-trpc PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF UNITY_BUILD ON)
