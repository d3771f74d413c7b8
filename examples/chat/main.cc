// chat_server --config=examples/chat/chat.yaml
//
// Then run `examples/chat/client.py ann@lobby` in one terminal and `examples/chat/client.py bob@lobby` in another.

#include "trpc/main.h"
#include "examples/chat/chat.h"

int main(int argc, char** argv) { return trpc::Main(argc, argv, chat::Serve); }
