#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "examples/aggregator/merge.h"
#include "trpc/app.h"

namespace search {

// Shards and their aggregator in one process, each on a free loopback port.
class Deployment {
 public:
  // `config` chooses the aggregator's thread model.
  template <typename Aggregator>
  trpc::Result<Search::Client> Start(const std::vector<std::shared_ptr<trpc::Service>>& shards,
                                     trpc::Config config = {}) {
    const trpc::Result<trpc::App*> front = AddApp(std::move(config));
    if (!front.ok()) return front.status();

    Shards clients;
    for (const std::shared_ptr<trpc::Service>& shard : shards) {
      const trpc::Result<trpc::App*> back = AddApp({});
      if (!back.ok()) return back.status();
      const trpc::Result<Search::Client> client = ServeAndConnect(**back, shard, **front);
      if (!client.ok()) return client.status();
      clients.push_back(*client);
    }
    return ServeAndConnect(**front, std::make_shared<Aggregator>(std::move(clients)), **front);
  }

 private:
  trpc::Result<trpc::App*> AddApp(trpc::Config config) {
    trpc::Result<std::unique_ptr<trpc::App>> app = trpc::App::Create(std::move(config));
    if (!app.ok()) return app.status();
    return apps_.emplace_back(*std::move(app)).get();
  }

  static trpc::Result<Search::Client> ServeAndConnect(trpc::App& server, std::shared_ptr<trpc::Service> service,
                                                      trpc::App& caller) {
    if (trpc::Status status = server.Serve(std::move(service)); !status.ok()) return status;
    if (trpc::Status status = server.Start(); !status.ok()) return status;
    return caller.Connect<Search>({.target = server.address()->ToString()});
  }

  std::vector<std::unique_ptr<trpc::App>> apps_;
};

}  // namespace search
