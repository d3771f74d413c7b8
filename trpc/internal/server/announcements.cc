#include "trpc/internal/server/announcements.h"

#include <algorithm>
#include <string>
#include <thread>
#include <utility>

#include "trpc/app.h"
#include "trpc/internal/server/server.h"
#include "trpc/internal/standard/protos.h"

namespace trpc::internal {
namespace {

Result<Address> PublicAddress(const Address& bound, const std::string& local_ip) {
  const auto is = [&bound](const char* ip) { return bound == *Address::FromIp(ip, bound.port()); };
  if (!is("0.0.0.0") && !is("::")) return bound;
  if (!local_ip.empty()) return Address::FromIp(local_ip, bound.port());
  return Status(StatusCode::kInvalidArgument,
                "it listens on every address, so the registry needs global.local_ip or global.local_nic");
}

}  // namespace

Status Announcements::Add(App& app, const ServiceConfig& entry, const Server& server) {
  const Config& config = app.config();
  if (config.server.registry_name.empty()) return {};
  const Result<Address> address = PublicAddress(server.address(), config.local_ip);
  if (!address.ok()) return address.status();
  std::vector<std::string> names = {entry.name};
  if (entry.name.empty()) {
    names.clear();
    for (const auto& served : server.router().services()) names.emplace_back(served->service->service_name());
    std::erase_if(names, [](const std::string& name) {
      return name == kHealthService || std::ranges::count(kReflectionServices, name) > 0;
    });
  }
  const std::shared_ptr<const Registry> registry = config.plugins.FindRegistry(config.server.registry_name);
  for (std::string& name : names) {
    Result<std::unique_ptr<Registration>> registration =
        registry->Register(app, {.name = std::move(name), .protocol = entry.protocol, .address = *address});
    if (!registration.ok()) return std::move(registration).status().WithContext("register");
    registrations_.push_back(*std::move(registration));
  }
  return {};
}

void Announcements::Withdraw(const App& app, TimePoint deadline) {
  if (registrations_.empty()) return;
  for (const auto& registration : std::exchange(registrations_, {})) {
    if (const Status status = registration->Withdraw(deadline); !status.ok()) {
      app.logger().Warning("cannot withdraw from the registry: {}", status.message());
    }
  }
  std::this_thread::sleep_until(std::min(deadline, After(app.config().server.withdraw_wait_time)));
}

}  // namespace trpc::internal
