#include "trpc/ctl/client.h"

#include <utility>

#include "trpc/internal/side_app.h"

namespace trpc::ctl {

Result<Client> Client::Open(const Target& target) {
  Result<std::unique_ptr<App>> app = App::Create(internal::SideAppConfig("client", ServerConfig().stop_max_wait_time));
  if (!app.ok()) return std::move(app).status();
  const auto timeout = std::chrono::ceil<std::chrono::milliseconds>(target.timeout);
  ClientConfig config{.name = "trpcctl", .target = target.address};
  config.protocol = target.protocol_name;
  config.timeout = config.connect_timeout = timeout;
  config.max_packet_size = config.send_queue_capacity = INT32_MAX;
  config.ssl = target.tls;
  Result<Stub> stub = (*app)->OpenStub(std::move(config));
  if (!stub.ok()) return std::move(stub).status();
  return Client{*std::move(app), *std::move(stub)};
}

}  // namespace trpc::ctl
