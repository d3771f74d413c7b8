file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
list(FILTER sources EXCLUDE REGEX "/trpc/(ctl|generator)/[^/]*$")
trpc_library(trpc trpc ${sources})
add_library(trpc::trpc ALIAS trpc)
target_link_libraries(trpc PUBLIC trpc_codec PRIVATE absl::strings gflags OpenSSL::Crypto prometheus-cpp::core
                      spdlog::spdlog yaml-cpp)
add_subdirectory(ctl)
