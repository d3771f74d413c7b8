#pragma once

#include <absl/functional/any_invocable.h>

#include <atomic>

#include "trpc/runtime/log.h"
#include "trpc/runtime/net/address.h"
#include "trpc/runtime/net/internal/transport.h"

namespace trpc::internal {

// Accepts connections on a group's poller.
class Listener final : IoHandler {
 public:
  // Called under the listener's claim, so it must not wait.
  using OnAccept = absl::AnyInvocable<void(Descriptor socket, Address peer)>;

  Listener(Group& group, Descriptor socket, Logger logger, OnAccept on_accept);

  // As soon as a worker is free, takes the connections that the kernel has queued, closes the socket and calls
  // `on_closed`. Once only. The listener must be kept until its runtime is idle.
  void Close(absl::AnyInvocable<void()> on_closed);

 private:
  void OnEvents(uint32_t events) override;
  // Whether more may be queued.
  bool Accept(int most);

  Transport transport_;
  Descriptor unattached_;
  const Logger logger_;
  OnAccept on_accept_;
  absl::AnyInvocable<void()> on_closed_;
  bool failing_ = false;
  std::atomic<bool> closing_ = false;
};

}  // namespace trpc::internal
