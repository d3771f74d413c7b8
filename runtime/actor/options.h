#pragma once

#include <chrono>
#include <cstddef>
#include <string>

#include "trpc/runtime/clock.h"
#include "trpc/runtime/log.h"

namespace trpc {

struct ActorOptions {
  // For ActorSystem::Find() and the log. No two running actors share one; empty is none.
  std::string name{};
  // How many messages may wait in the actor's mailbox. From 1 to 16,777,216.
  size_t mailbox_size = 256;
  // How many of the actor's own messages may wait for one busy receiver before its next send waits too. Same range.
  size_t pending_limit = 256;
};

struct ActorSystemOptions {
  // For exceptions that no caller receives.
  Logger logger{};
  // Of ActorRef::Call().
  Duration call_timeout = std::chrono::seconds(5);
  // A send that is waiting for room fails once the receiver has taken no message for this long.
  Duration stall_timeout = std::chrono::seconds(30);
};

}  // namespace trpc
