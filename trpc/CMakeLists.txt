file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
file(GLOB_RECURSE programs CONFIGURE_DEPENDS ctl/*.cc generator/*.cc)
list(REMOVE_ITEM sources ${programs})
trpc_library(trpc trpc ${sources})
add_library(trpc::trpc ALIAS trpc)
target_link_libraries(trpc PUBLIC trpc_codec PRIVATE absl::strings gflags OpenSSL::Crypto prometheus-cpp::core
                      spdlog::spdlog yaml-cpp)
add_subdirectory(ctl)
