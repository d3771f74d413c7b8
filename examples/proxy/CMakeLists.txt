trpc_program(proxy_server main.cc)
target_include_directories(proxy_server PRIVATE "${PROJECT_SOURCE_DIR}")
target_link_libraries(proxy_server PRIVATE trpc)
