# All but main(), so that tests can link it.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
list(REMOVE_ITEM sources "${CMAKE_CURRENT_SOURCE_DIR}/main.cc")
add_library(trpc_ctl STATIC ${sources})
target_link_libraries(trpc_ctl PUBLIC trpc PRIVATE trpc_generator absl::strings absl::time OpenSSL::SSL spdlog::spdlog yaml-cpp)
# Its files are short, and share the same heavy headers.
set(TRPC_UNITY ON)
trpc_unite(trpc_ctl)

trpc_program(trpcctl main.cc)
target_link_libraries(trpcctl PRIVATE trpc_ctl)
