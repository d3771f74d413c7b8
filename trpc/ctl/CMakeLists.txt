file(GLOB sources CONFIGURE_DEPENDS *.cc)
trpc_program(trpcctl ${sources})
target_link_libraries(trpcctl PRIVATE trpc absl::strings absl::time)
