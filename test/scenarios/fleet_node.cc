// A process of fleet.py: a backend if its config has a server entry, and a caller if it has a client entry.
//
// Both write a line to their journal for each call, unbuffered, so that it outlives a kill:
//   backend: ID
//   caller:  ID MICROSECONDS ok|failed BACKEND|ERROR
// An id starts with "i" if the call is idempotent, and else with "n".

#include <fmt/core.h>

#include <chrono>
#include <cstdio>
#include <memory>
#include <string>

#include "helloworld.trpc.pb.h"
#include "trpc/config/keys.h"
#include "trpc/main.h"
#include "trpc/runtime/spawn.h"
#include "trpc/runtime/this_task.h"

namespace {

using trpc::test::helloworld::Greeter;
using trpc::test::helloworld::HelloReply;
using trpc::test::helloworld::HelloRequest;

struct Node {
  void Declare(trpc::Keys& keys) {
    keys.Add("name", name, "What a backend answers.");
    keys.Add("delay", delay, "How long a backend takes.");
    keys.Add("idempotent_callers", idempotent_callers, "Tasks that make one idempotent call after another.");
    keys.Add("other_callers", other_callers, "Tasks whose calls are not idempotent.");
    keys.Add("journal", journal_path, "A file to append to.");
  }
  void Note(const std::string& line) const { std::fputs((line + "\n").c_str(), journal.get()); }

  std::string name;
  std::chrono::milliseconds delay{0};
  int idempotent_callers = 0;
  int other_callers = 0;
  std::string journal_path;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> journal{nullptr, std::fclose};
};

class Backend final : public Greeter::Service {
 public:
  explicit Backend(const Node& node) : node_(node) {}

  trpc::Status SayHello(trpc::ServerContext& /*context*/, const HelloRequest& request, HelloReply& reply) override {
    node_.Note(request.msg());
    trpc::SleepFor(node_.delay);
    reply.set_msg(node_.name);
    return {};
  }

 private:
  const Node& node_;
};

void KeepCalling(const Node& node, const Greeter::Client& client, int caller, const std::stop_token& stopping) {
  const bool idempotent = caller < node.idempotent_callers;
  for (int number = 0; !stopping.stop_requested(); ++number) {
    HelloRequest request;
    request.set_msg(fmt::format("{}{}-{}", idempotent ? 'i' : 'n', caller, number));
    const trpc::TimePoint start = trpc::Clock::now();
    const trpc::Result<HelloReply> reply = client.SayHello(request, {.idempotent = idempotent});
    if (stopping.stop_requested()) return;
    node.Note(fmt::format("{} {} {}", request.msg(), (trpc::Clock::now() - start) / std::chrono::microseconds(1),
                          reply.ok() ? "ok " + reply->msg() : "failed " + reply.status().ToString()));
    if (!reply.ok()) trpc::SleepFor(std::chrono::milliseconds(1));
  }
}

trpc::Status SetUp(trpc::App& app, Node& node) {
  const trpc::ConfigNode section = app.config().document["node"];
  if (trpc::Status status = section.Read([&node](trpc::Keys& keys) { node.Declare(keys); }); !status.ok())
    return status;
  node.journal.reset(std::fopen(node.journal_path.c_str(), "a"));
  if (node.journal == nullptr) return {trpc::StatusCode::kNotFound, "cannot open the journal"};
  std::setvbuf(node.journal.get(), nullptr, _IONBF, 0);
  if (app.config().clients.empty()) return app.Serve(std::make_shared<Backend>(node));

  const trpc::Result<Greeter::Client> connected = app.Connect<Greeter>();
  if (!connected.ok()) return connected.status();
  for (int caller = 0; caller < node.idempotent_callers + node.other_callers; ++caller) {
    trpc::Spawn(*app.runtime(),
                [&app, &node, client = *connected, caller] { KeepCalling(node, client, caller, app.stopping()); });
  }
  return {};
}

}  // namespace

int main(int argc, char** argv) {
  Node node;
  return trpc::Main(argc, argv, [&node](trpc::App& app) { return SetUp(app, node); });
}
