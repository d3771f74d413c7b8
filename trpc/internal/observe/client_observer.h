#pragma once

#include <memory>
#include <string>

#include "trpc/config/config.h"

namespace trpc::internal {

class Observer;
class ServiceObserver;

// What one client's calls are counted under. A client, and a reply on its way to a future, may outlive their App.
struct ClientObserver {
  // Null if calls are not measured.
  static std::shared_ptr<const ClientObserver> For(Observer& observer, const ClientConfig& client);

  std::shared_ptr<Observer> owner;
  ServiceObserver& service;
  std::string target;
};

}  // namespace trpc::internal
