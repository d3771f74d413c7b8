#include "trpc/testing/test_server.h"

#include <algorithm>
#include <stdexcept>
#include <vector>

#include "trpc/internal/find_entry.h"
#include "trpc/runtime/models/fiber.h"

namespace trpc {

Config TestServer::DefaultConfig() {
  return {.thread_models = {{.model = std::make_shared<FiberModel>(FiberOptions{.concurrency_hint = 2})}},
          .log = {.min_level = LogLevel::kWarning}};
}

TestServer::TestServer(std::shared_ptr<Service> service, Config config, ServeOptions options) {
  std::vector<ServiceConfig>& entries = config.server.services;
  if (service != nullptr && !entries.empty()) {
    const Result<size_t> index = internal::FindEntry(entries, "server.service", service->service_name(), options.name);
    ThrowIfFailed(index.status());
    ServiceConfig entry = entries[*index];
    entry.ip = ServiceConfig().ip;
    entry.port = 0;
    entry.unix_path.clear();
    entries = {std::move(entry)};
  }
  Result<std::unique_ptr<App>> app = App::Create(std::move(config));
  ThrowIfFailed(app.status());
  app_ = *std::move(app);
  ThrowIfFailed(app_->Serve(std::move(service), std::move(options)));
  ThrowIfFailed(app_->Start());
}

Stub TestServer::OpenStub(ClientConfig config) const {
  Result<Stub> stub = app_->OpenStub(Aim(std::move(config)));
  ThrowIfFailed(stub.status());
  return *std::move(stub);
}

void TestServer::ThrowIfFailed(const Status& status) {
  if (!status.ok()) throw std::runtime_error("TestServer: " + status.ToString());
}

ClientConfig TestServer::Aim(ClientConfig config) const {
  const std::vector<ServiceConfig>& entries = app_->config().server.services;
  if (!entries.empty() && config.protocol == ClientConfig().protocol && entries.front().protocol != "auto") {
    config.protocol = entries.front().protocol;
  }
  config.target = address().ToString();
  return config;
}

}  // namespace trpc
