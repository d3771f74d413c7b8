trpc_test(ctl_test trpc_ctl trpc_bench_proto OpenSSL::SSL)
target_compile_definitions(ctl_test PRIVATE
  SOURCE_ROOT="${PROJECT_SOURCE_DIR}" TRPCCTL_PROGRAM="$<TARGET_FILE:trpcctl>"
  ECHO_SERVER_PROGRAM="$<TARGET_FILE:echo_server>")
add_dependencies(ctl_test trpcctl echo_server)
set(TRPC_UNITY ON)
trpc_unite(ctl_test)
