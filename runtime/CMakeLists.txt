file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
trpc_library(trpc_runtime trpc/runtime ${sources})
add_library(trpc::runtime ALIAS trpc_runtime)
target_link_libraries(trpc_runtime
  PUBLIC Threads::Threads Boost::headers fmt::fmt absl::any_invocable absl::function_ref absl::inlined_vector
         absl::flat_hash_map
  PRIVATE Boost::context spdlog::spdlog PkgConfig::hwloc OpenSSL::SSL absl::strings absl::symbolize)
# Its <linux/tcp.h> cannot meet <netinet/tcp.h>.
set_property(SOURCE net/internal/tcp_counts.cc PROPERTY SKIP_UNITY_BUILD_INCLUSION ON)
