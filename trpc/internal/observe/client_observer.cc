#include "trpc/internal/observe/client_observer.h"

#include "trpc/internal/observe/observer.h"

namespace trpc::internal {

std::shared_ptr<const ClientObserver> ClientObserver::For(Observer& observer, const ClientConfig& client) {
  ServiceObserver* service = observer.Service(CallSide::kClient, client.name, client.protocol);
  if (service == nullptr) return nullptr;
  return std::make_shared<const ClientObserver>(ClientObserver{observer.shared_from_this(), *service, client.target});
}

}  // namespace trpc::internal
