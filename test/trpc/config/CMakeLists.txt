trpc_test(config_test trpc)
add_dependencies(config_test trpcctl)
target_compile_definitions(config_test PRIVATE
  SOURCE_ROOT="${PROJECT_SOURCE_DIR}" TRPCCTL_PROGRAM="$<TARGET_FILE:trpcctl>")
