#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <stop_token>
#include <vector>

#include "test/trpc/rpc/fixture.h"
#include "trpc/runtime/spawn.h"

namespace trpc::test {

using Counts = std::map<std::string, int>;

inline Counts CountReplies(const Greeter::Client& client, int calls, const CallOptions& options = {}) {
  Counts counts;
  for (int i = 0; i < calls; ++i) ++counts[Text(client.SayHello({}, options))];
  return counts;
}

// Callers of every style but one-way, on a plain thread and in tasks, each of whose calls must succeed.
class Load {
 public:
  Load(App& app, Greeter::Client client) : client_(std::move(client)), thread_([this] { Call(false); }) {
    for (int i = 0; i < 6; ++i) tasks_.push_back(Spawn(*app.runtime(), [this, i] { Call(i % 2 == 0); }));
  }
  Load(const Load&) = delete;
  Load& operator=(const Load&) = delete;
  ~Load() {
    stopped_ = true;
    for (const Future<>& task : tasks_) task.Wait();
  }

  // Waits for this many more calls.
  void Go(int calls) {
    EXPECT_TRUE(Eventually([this, goal = ended_ + calls] { return ended_ >= goal; }));
  }

 private:
  void Call(bool async) {
    for (; !stopped_; ++ended_) {
      const HelloRequest request = Hello(std::to_string(++last_id_));
      const Result<HelloReply> reply = async ? client_.async().SayHello(request).Get() : client_.SayHello(request);
      if (!reply.ok() && !stopped_.exchange(true)) ADD_FAILURE() << reply.status();
    }
    ended_ += 1'000'000;
  }

  const Greeter::Client client_;
  std::atomic<bool> stopped_ = false;
  std::atomic<int> last_id_ = 0;
  std::atomic<int> ended_ = 0;
  std::vector<Future<>> tasks_;
  std::jthread thread_;
};

class FleetTest : public RpcTest {
 protected:
  // Answers with its name, after `hook`.
  static std::shared_ptr<Service> Named(const std::string& name,
                                        std::function<Status(ServerContext&, const HelloRequest&)> hook = nullptr) {
    return Handle(
        [name, hook = std::move(hook)](ServerContext& context, const HelloRequest& request, HelloReply& reply) {
          reply.set_msg(name);
          return hook ? hook(context, request) : Status();
        });
  }

  Greeter::Client Connect(const std::vector<Address>& endpoints, ClientConfig config = {}) {
    for (const Address& endpoint : endpoints) config.target += (config.target.empty() ? "" : ",") + endpoint.ToString();
    config.timeout = kPatience;
    return *app_->Connect<Greeter>(std::move(config));
  }

  // Of the only client.
  BackendState StateOf(const Address& address) const {
    const std::vector<ClientState> clients = app_->clients();
    for (const BackendState& backend : clients.at(0).backends) {
      if (backend.endpoint.address == address) return backend;
    }
    ADD_FAILURE() << address.ToString() << " is not listed";
    return {};
  }

  std::unique_ptr<App> app_ = NewApp();
};

}  // namespace trpc::test
