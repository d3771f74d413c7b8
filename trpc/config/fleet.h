#pragma once

// The parts of a Config that concern many servers. See docs/fleet.md.

#include <chrono>
#include <cstdint>
#include <string>

#include "trpc/runtime/net/tls.h"

namespace trpc {

// How a call without a routing key gets its endpoint. One with a key always goes by consistent hash.
enum class LoadBalance : uint8_t {
  // The better of two that are drawn by weight, judged by load, latency and errors.
  kTwoChoices,
  kRoundRobin,
  kWeightedRoundRobin,
  // Says that calls have keys. Those that have none go as with kTwoChoices.
  kConsistentHash,
};

enum class ConnType : uint8_t {
  kLong,
  // A connection for each call.
  kShort,
};

// One poller's retry budget. It starts full, and an answer earns one token.
struct RetryLimit {
  uint32_t max_tokens = 100;
  // What a retry or a backup request costs.
  uint32_t token_ratio = 10;
};

// For the resolver and the registry named "etcd".
struct EtcdConfig {
  // The members' client addresses, as "host:port" with commas between.
  std::string endpoints{};
  // An instance's key is "<prefix><name>/<address>".
  std::string prefix = "/trpc/";
  // Of an instance's lease. Rounded up to seconds.
  std::chrono::milliseconds ttl{10'000};
  // Of one request to one member.
  std::chrono::milliseconds timeout{2'000};
  // What this process's instances are announced with.
  uint32_t weight = 1;
  // Empty for no password authentication.
  std::string username{};
  std::string password{};
  // In place of `password`. Read at each login.
  std::string password_file{};
  TlsOptions ssl{};
};

}  // namespace trpc
