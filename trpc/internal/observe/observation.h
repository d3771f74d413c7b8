#pragma once

#include <string_view>
#include <utility>

#include "trpc/codec/metadata.h"
#include "trpc/runtime/clock.h"
#include "trpc/runtime/status.h"
#include "trpc/span.h"

namespace trpc {
class Address;
}  // namespace trpc

namespace trpc::internal {

class MethodObserver;

// How a call ended.
struct Ending {
  const Status& status;
  // As the caller wrote it.
  std::string_view method;
  // Null if a client reached none.
  const Address* peer = nullptr;
  // A client's target.
  std::string_view target{};
  // A stream is long by nature, and so never slow.
  bool stream = false;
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
  // For the few that failed, were slow or are sampled.
  void Report(const Ending& ending, TimePoint now, bool slow) const;
  void Keep(const Ending& ending, TimePoint now, bool slow) const;
  void EndSpan(const Ending& ending, TimePoint now) const;

  MethodObserver* method_ = nullptr;
  TimePoint start_;
  Span span_;
  bool handled_ = false;
};

}  // namespace trpc::internal
