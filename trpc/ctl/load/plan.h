#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "trpc/ctl/method.h"
#include "trpc/ctl/target.h"

namespace trpc::ctl {

inline constexpr std::array kKindFlags = {
    Flag{"method", "NAME", "/trpc.test.helloworld.Greeter/SayHello", "or a TLV id, or \"GET /path\""},
    Flag{"data", "JSON", "", "a request, or several to send in turn"},
    Flag{"data-file", "FILE", "", "the same from JSON or JSON Lines"},
    Flag{"payload", "BYTES", "10", "or a message whose field 1, or a TLV payload, has this many bytes"},
    Flag{"body-file", "FILE", "", "or these bytes, as they are"},
    Flag{"weight", "N", "1", "its share of the calls, when --method is repeated"},
    Flag{"name", "TEXT", "", "what the report calls it"},
    Flag{"messages", "N", "1", "how many requests each stream sends"},
    Flag{"replies", "N", "", "cancel each stream after this many replies, and count that a success"},
    kStreamFlag,
};

// A command adds --warmup and --duration, with defaults of its own.
inline constexpr std::array kLoadFlags = {
    Flag{"connections", "N", "100", "connections in all"},
    Flag{"in-flight", "N", "", "most unanswered calls per connection [1; at a fixed rate, 100000 in all]"},
    Flag{"threads", "N", "1", "threads of the load generator"},
    Flag{"spin", "TIME", "50us", "without a fixed rate, how long a thread polls for replies before it sleeps"},
    kUntypedFlag,
};

inline constexpr uint32_t kMaxRate = 1'000'000'000;

// One part of a mix.
struct CallKind {
  std::string name{};
  std::string method{};
  CallShape shape = CallShape::kUnary;
  // A plain HTTP request, which fails with a status of 400 or more.
  bool plain_http = false;
  BodyFormat format{};
  Metadata metadata{};
  // As they travel. Calls, and the messages of streams, take them in turn.
  std::vector<std::string> bodies{};
  uint32_t weight = 1;
  uint32_t messages = 1;
  // 0 reads each stream to its end.
  uint32_t replies = 0;
};

// A load, at whatever rate. The flags' help describes the members.
struct LoadPlan {
  // On each connection, at a rate in calls a second or at 0.
  uint32_t InFlightAt(uint32_t rate) const;

  Target target{};
  std::vector<CallKind> kinds{};
  uint32_t connections = 0;
  std::optional<uint32_t> in_flight{};
  Duration warmup{};
  Duration duration{};
  uint32_t threads = 0;
  Duration spin{};
};

// All but the kinds. Faults become complaints in `flags`.
LoadPlan ReadPlan(Flags& flags);
// This may ask the plan's target for its schema.
Status ReadKinds(Flags& flags, LoadPlan& plan);

}  // namespace trpc::ctl
