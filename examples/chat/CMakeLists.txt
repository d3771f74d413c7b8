add_library(chat STATIC chat.cc)
target_include_directories(chat PUBLIC "${PROJECT_SOURCE_DIR}")
target_link_libraries(chat PUBLIC trpc)

trpc_program(chat_server main.cc)
target_link_libraries(chat_server PRIVATE chat)
