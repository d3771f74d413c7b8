trpc_test(ctl_test trpc_hello_proto)
target_compile_definitions(ctl_test PRIVATE TRPCCTL_PROGRAM="$<TARGET_FILE:trpcctl>")
add_dependencies(ctl_test trpcctl)
