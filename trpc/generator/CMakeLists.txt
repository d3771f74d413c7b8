# These do not link the library, so stubs can be generated while that is still being built.
add_library(trpc_generator STATIC comments.cc names.cc pattern.cc project.cc stubs.cc)
target_include_directories(trpc_generator PUBLIC "${PROJECT_SOURCE_DIR}")
target_compile_features(trpc_generator PUBLIC cxx_std_20)
target_link_libraries(trpc_generator PUBLIC protobuf::libprotoc protobuf::libprotobuf absl::strings)

trpc_program(protoc-gen-trpc main.cc)
add_executable(trpc::protoc-gen-trpc ALIAS protoc-gen-trpc)
target_link_libraries(protoc-gen-trpc PRIVATE trpc_generator)
set_target_properties(trpc_generator protoc-gen-trpc PROPERTIES INTERPROCEDURAL_OPTIMIZATION OFF
                      INTERPROCEDURAL_OPTIMIZATION_RELEASE OFF UNITY_BUILD ON)
