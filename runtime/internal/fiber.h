#pragma once

// Borrowed stacks. A worker's loop runs on a fiber and calls tasks as plain functions. A task that has to wait keeps
// that fiber, and the loop goes on on a spare one. When the task is resumed, the fiber that the loop was on becomes a
// spare, suspended in the middle of the loop; and when the task ends it returns into the loop that first called it,
// which now serves whichever worker it finds itself on.
//
// A fiber may be resumed only after its thread has left it, so whatever lets others do that runs after the switch.

#include <absl/functional/function_ref.h>

#include <array>
#include <atomic>
#include <boost/intrusive/list.hpp>
#include <cstddef>
#include <memory>
#include <mutex>

#include "trpc/runtime/clock.h"
#include "trpc/runtime/internal/depot.h"
#include "trpc/runtime/internal/stack_pool.h"
#include "trpc/runtime/internal/task_locals.h"
#include "trpc/runtime/task.h"
#include "trpc/runtime/trace_id.h"

namespace boost::context::detail {
struct transfer_t;  // NOLINT(readability-identifier-naming): Boost's name.
}  // namespace boost::context::detail

namespace trpc::internal {

class FiberStock;

// A stack and what a thread needs to carry on with it. It lives at the top of that stack. As a task, it resumes.
class Fiber final : public Task, public PoolItem {
 public:
  void Run() noexcept override;

  const StackPool::Stack& stack() const { return stack_; }
  std::unique_ptr<TaskLocals>& locals() { return locals_; }
  Shift*& shift() { return shift_; }
  TraceId& trace_id() { return trace_id_; }

  // For FiberCopy: when the task is about to park, and once its thread has left it. The next switch to it ends that.
  void set_parked_at(TimePoint time) { parked_at_ = time.time_since_epoch().count(); }
  void MarkParked() { phase_.store(phase_.load(std::memory_order_relaxed) + 1, std::memory_order_release); }

 private:
  friend class FiberCopy;
  friend class FiberHost;
  friend class FiberStock;

  static bool IsParked(uint32_t phase) { return phase % 2 == 1; }

  // The C++ runtime's record of exceptions in flight (__cxa_eh_globals), which it keeps per thread.
  struct Exceptions {
    void* caught = nullptr;
    unsigned int uncaught = 0;
  };

  void* context_ = nullptr;
  Exceptions exceptions_;
  const char* label_ = nullptr;
  std::atomic<uint32_t> phase_ = 0;  // Counts its parks and resumptions.
  Duration::rep parked_at_ = 0;
  std::unique_ptr<TaskLocals> locals_;
  Shift* shift_ = nullptr;
  TraceId trace_id_;
  StackPool::Stack stack_;
  FiberStock* stock_ = nullptr;
  boost::intrusive::list_member_hook<> in_stock_;
  [[maybe_unused]] void* sanitizer_state_ = nullptr;
};

// The fibers of one runtime.
class FiberStock {
 public:
  explicit FiberStock(size_t stack_size) : stacks_(stack_size) {}

  // Frees the spares unused since the previous call, and returns how many.
  size_t Trim();
  // Visits those that are parked now. They may resume meanwhile, but are not freed. `visit` must not wait.
  void ForEachParked(absl::FunctionRef<void(const Fiber&)> visit);

 private:
  friend class FiberHost;
  static void Destroy(PoolItem* item);

  StackPool stacks_;
  std::mutex visit_mutex_;
  std::mutex all_mutex_;
  boost::intrusive::list<Fiber, boost::intrusive::member_hook<Fiber, decltype(Fiber::in_stock_), &Fiber::in_stock_>>
      all_;
  Depot depot_{Destroy, 32};
};

// One thread's side of switching. After any switch the caller may be on another thread, and so on another host.
class FiberHost {
 public:
  // Runs on the next fiber, once the thread has left `suspended`.
  using AfterSwitch = void (*)(Fiber& suspended, void* argument);
  using Loop = void (*)(Fiber& self);

  FiberHost(FiberStock& stock, uint32_t node, Loop loop) : stock_(stock), spares_(stock.depot_, node), loop_(loop) {}

  // Whether Suspend can be called: false only when the kernel will give no more stacks.
  bool ReserveSpare() { return !spares_.empty() || Restock(); }
  // Runs the loop on fibers of the calling thread until it calls Leave. Needs a spare.
  void Enter();
  void Leave();
  // Leaves the running fiber to its task.
  void Suspend(AfterSwitch after, void* argument);
  // The same, carrying on with another suspended task rather than with the loop.
  void Switch(Fiber& to, AfterSwitch after, void* argument);
  // From the loop: carries on with a suspended task.
  void Resume(Fiber& fiber);
  void ReturnSpares() { spares_.Drain(); }

  Fiber& running() const { return *running_; }
  // What the running task is doing, for the watchdog, or null. The text must outlive the runtime.
  const char* label() const { return label_.load(std::memory_order_acquire); }
  void set_label(const char* label) { label_.store(label, std::memory_order_release); }

 private:
  bool Restock();
  void Land(void* left_context);
  static void Start(boost::context::detail::transfer_t transfer);
  static void MakeSpare(Fiber& fiber, void* host);

  FiberStock& stock_;
  DepotCache spares_;
  const Loop loop_;
  Fiber thread_;  // Stands for the thread's own stack.
  Fiber* running_ = &thread_;
  Fiber* left_ = nullptr;
  AfterSwitch after_ = nullptr;
  void* argument_ = nullptr;
  void* exceptions_ = nullptr;
  std::atomic<const char*> label_ = nullptr;
  size_t made_ = 0;
};

}  // namespace trpc::internal
