#pragma once

#include <cstdint>
#include <string>

namespace trpc {

// Names one distributed trace. All zeros is no trace.
struct TraceId {
  explicit operator bool() const { return (high | low) != 0; }
  // 32 hexadecimal digits, or empty for no trace.
  std::string ToString() const;
  friend bool operator==(const TraceId&, const TraceId&) = default;

  uint64_t high = 0;
  uint64_t low = 0;
};

// The trace that the running task works for, which its log lines name. It stays with the task across waits, and passes
// to the tasks, continuations and coroutine steps that the task starts.
TraceId CurrentTraceId();

// Makes the running task work for a trace until the end of a block, which must not contain a co_await. With no trace it
// does nothing.
class TraceScope {
 public:
  explicit TraceScope(const TraceId& id) {
    if (id) Enter(id);
  }
  TraceScope(const TraceScope&) = delete;
  TraceScope& operator=(const TraceScope&) = delete;
  ~TraceScope() {
    if (slot_ != nullptr) *slot_ = outer_;
  }

 private:
  void Enter(const TraceId& id);

  TraceId* slot_ = nullptr;
  TraceId outer_;
};

}  // namespace trpc
