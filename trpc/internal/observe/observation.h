#pragma once

#include <string_view>

#include "trpc/codec/frame.h"
#include "trpc/runtime/clock.h"
#include "trpc/runtime/status.h"
#include "trpc/span.h"

namespace trpc {
class Address;
class Protocol;
}  // namespace trpc

namespace trpc::internal {

class MethodObserver;

// How a call ended.
struct Ending {
  const Frame& reply;
  // As the caller wrote it.
  std::string_view method;
  // A stream is long by nature, and so never slow.
  bool stream = false;
  // On a server: who called, and in which protocol.
  const Address* peer = nullptr;
  const Protocol* protocol = nullptr;
  // On a client.
  std::string_view target{};
};

// The part of a call that counts it and traces it. It is begun and ended once each, and is then ready for another call.
class Observation {
 public:
  explicit operator bool() const { return method_ != nullptr; }
  const Span& span() const { return span_; }

  void BeginServerCall(MethodObserver& method, const Metadata& request, TimePoint arrival);
  void BeginClientCall(MethodObserver& method, Metadata& request, TimePoint now);
  // A server's call that fails without this counts as refused.
  void NoteHandlerStarted() { handled_ = true; }
  void End(const Ending& ending, TimePoint now);

 private:
  // For the few that may have failed, were slow or are sampled. Returns the code to count.
  StatusCode Report(const Ending& ending, TimePoint now, bool slow) const;
  void Keep(const Ending& ending, const Status& status, TimePoint now, bool slow) const;
  void EndSpan(const Ending& ending, const Status& status, TimePoint now) const;

  MethodObserver* method_ = nullptr;
  bool handled_ = false;
  Span span_;
  TimePoint start_;
};

}  // namespace trpc::internal
