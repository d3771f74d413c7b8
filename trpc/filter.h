#pragma once

// Filters run before and after the calls and streams of a service, on any protocol. See docs/filters.md.

#include <any>
#include <memory>
#include <string_view>

#include "trpc/codec/frame.h"
#include "trpc/runtime/clock.h"
#include "trpc/runtime/result.h"
#include "trpc/server_context.h"

namespace trpc {

struct Config;
class Keys;

// A call or a stream that a server has received. Its body has not been parsed yet.
struct IncomingCall {
  // The name of its `server.service` entry.
  std::string_view entry;
  CallShape shape;
  ServerContext& context;
  // The same as context.metadata(), for changing what later filters and the handler see.
  Metadata& metadata;
  // This filter's own, from OnRequest to OnOutcome.
  std::any state{};
};

// A call or a stream that a client is about to start. Its retries are part of it.
struct OutgoingCall {
  // The name of its `client.service` entry.
  std::string_view entry;
  CallShape shape;
  // Such as "/helloworld.Greeter/SayHello".
  std::string_view method;
  bool one_way;
  // When the caller stops waiting, or kNever.
  TimePoint deadline;
  // What is sent.
  Metadata& metadata;
  // For OnOutcome: what came back.
  Metadata& reply_metadata;
  // This filter's own, from OnRequest to OnOutcome.
  std::any state{};
};

// One object filters many calls, on many threads at once. Both steps may wait. An exception from either fails the
// call with kInternal.
template <typename Call>
class Filter {
 public:
  Filter() = default;
  Filter(const Filter&) = delete;
  Filter& operator=(const Filter&) = delete;
  virtual ~Filter() = default;

  // Runs in the configured order. An error ends the call with that status, and later filters never see it.
  virtual Status OnRequest(Call& /*call*/) { return {}; }
  // Runs exactly once for each call that OnRequest let pass, in reverse order, before the caller learns the outcome.
  virtual void OnOutcome(Call& /*call*/, const Status& /*outcome*/) {}

  // True promises that both steps are brief and never wait. Such filters, if no other kind comes before them, run on a
  // server as soon as a request is read, before it queues, and on a client in the caller's own task.
  virtual bool never_waits() const { return false; }
};

using ServerFilter = Filter<IncomingCall>;
using ClientFilter = Filter<OutgoingCall>;

// Turns a filter's keys into the filter. There is one factory for `plugins.filter.<name>`, whose filters all entries
// share, and one for each entry that has a `filter_config.<name>` instead.
class FilterFactory {
 public:
  virtual ~FilterFactory() = default;
  // Binds the keys to members of this object. See trpc/config/keys.h.
  virtual void Declare(Keys& /*keys*/) {}
  // Each is called at most once, if an entry of that side names the filter. Null means that there is nothing to run.
  // By default they fail. A filter may outlive the config.
  virtual Result<std::shared_ptr<ServerFilter>> MakeServerFilter(const Config& config) const;
  virtual Result<std::shared_ptr<ClientFilter>> MakeClientFilter(const Config& config) const;
};

}  // namespace trpc
