trpc_test(chat_test chat)
