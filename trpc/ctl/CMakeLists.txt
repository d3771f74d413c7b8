file(GLOB sources CONFIGURE_DEPENDS *.cc)
trpc_program(trpcctl ${sources})
target_link_libraries(trpcctl PRIVATE trpc)
target_compile_definitions(trpcctl PRIVATE TRPC_VERSION="${PROJECT_VERSION}")
