#include "trpc/testing/test_server.h"

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "trpc/internal/find_entry.h"
#include "trpc/runtime/models/fiber.h"

namespace trpc {
namespace {

void Require(const Status& status) {
  if (!status.ok()) throw std::runtime_error("TestServer: " + status.ToString());
}

template <typename T>
T Require(Result<T> result) {
  Require(result.status());
  return *std::move(result);
}

}  // namespace

Config TestServer::DefaultConfig() {
  return {.thread_models = {{.model = std::make_shared<FiberModel>(FiberOptions{.concurrency_hint = 2})}},
          .log = {.min_level = LogLevel::kWarning}};
}

TestServer::TestServer(std::shared_ptr<Service> service, Config config, ServeOptions options) {
  std::vector<ServiceConfig>& entries = config.server.services;
  if (service != nullptr && !entries.empty()) {
    ServiceConfig entry =
        entries[Require(internal::FindEntry(entries, "server.service", service->service_name(), options.name))];
    entry.ip = ServiceConfig().ip;
    entry.port = 0;
    entry.unix_path.clear();
    entries = {std::move(entry)};
  }
  app_ = Require(App::Create(std::move(config)));
  Require(app_->Serve(std::move(service), std::move(options)));
  Require(app_->Start());
}

Stub TestServer::OpenStub(ClientConfig config) const {
  const std::vector<ServiceConfig>& entries = app_->config().server.services;
  if (!entries.empty() && config.protocol == ClientConfig().protocol && entries.front().protocol != "auto") {
    config.protocol = entries.front().protocol;
  }
  config.target = address().ToString();
  return Require(app_->OpenStub(std::move(config)));
}

}  // namespace trpc
