#include "trpc/runtime/internal/fiber.h"

#include <cxxabi.h>

#include <boost/context/detail/fcontext.hpp>
#include <cstring>
#include <new>
#include <vector>

#include "trpc/runtime/internal/sanitizers.h"
#include "trpc/runtime/internal/thread_local.h"
#include "trpc/runtime/internal/worker.h"

namespace trpc::internal {

namespace context = boost::context::detail;

namespace {

using Jump = context::transfer_t (*)(context::fcontext_t to, void* data);

#if defined(__x86_64__) && !defined(__CET__) && !TRPC_ASAN && !TRPC_TSAN
// jump_fcontext is called but never returns: it jumps. That leaves an entry on the processor's stack of return
// addresses, and every return after it is mispredicted. Entering it by a jump keeps that stack in step.
[[gnu::naked]] TRPC_OPAQUE context::transfer_t JumpWith(context::fcontext_t /*to*/, void* /*data*/, Jump /*jump*/) {
  asm("lea 1f(%rip), %rax; push %rax; jmp *%rdx; 1: ret");
}
#else
context::transfer_t JumpWith(context::fcontext_t to, void* data, Jump jump) { return jump(to, data); }
#endif

}  // namespace

void Fiber::Run() noexcept { Worker::Current()->fibers().Resume(*this); }

size_t FiberStock::Trim() {
  const std::unique_lock unvisited(visit_mutex_, std::try_to_lock);
  return unvisited ? depot_.Trim() : 0;
}

void FiberStock::ForEachParked(absl::FunctionRef<void(const Fiber&)> visit) {
  const std::lock_guard visiting(visit_mutex_);
  std::vector<const Fiber*> parked;
  {
    // Workers take this one to make a fiber.
    const std::lock_guard lock(all_mutex_);
    for (const Fiber& fiber : all_) {
      if (Fiber::IsParked(fiber.phase_.load(std::memory_order_relaxed))) parked.push_back(&fiber);
    }
  }
  for (const Fiber* fiber : parked) visit(*fiber);
}

void FiberStock::Destroy(PoolItem* item) {
  // A spare is suspended in the loop, whose frames own nothing, so there is nothing to unwind.
  auto* fiber = static_cast<Fiber*>(item);
#if TRPC_TSAN
  __tsan_destroy_fiber(fiber->sanitizer_state_);
#endif
  {
    FiberStock& stock = *fiber->stock_;
    const std::lock_guard lock(stock.all_mutex_);
    stock.all_.erase(stock.all_.iterator_to(*fiber));
  }
  const StackPool::Stack stack = fiber->stack_;
  fiber->~Fiber();
  StackPool::Free(stack);
}

bool FiberHost::Restock() {
  PoolItem* spare = spares_.Take();
  if (spare == nullptr) {
    const std::optional<StackPool::Stack> stack = stock_.stacks_.Allocate();
    if (!stack) return false;
    // Stacks start at different offsets in a page, or their hot tops would all compete for the same cache sets.
    constexpr size_t kLine = 64;
    constexpr size_t kOffsets = 16;
    const size_t usable = (stack->size - sizeof(Fiber) - made_++ % kOffsets * kLine) / kLine * kLine;
    auto* fiber = new (stack->bottom + usable) Fiber;
    fiber->node = spares_.node();
    fiber->stack_ = *stack;
    fiber->context_ = context::make_fcontext(fiber, usable, Start);
#if TRPC_TSAN
    fiber->sanitizer_state_ = __tsan_create_fiber(0);
#endif
    fiber->stock_ = &stock_;
    const std::lock_guard lock(stock_.all_mutex_);
    stock_.all_.push_back(*fiber);
    spare = fiber;
  }
  spares_.Put(spare);
  return true;
}

void FiberHost::Enter() {
  exceptions_ = abi::__cxa_get_globals();
#if TRPC_TSAN
  thread_.sanitizer_state_ = __tsan_get_current_fiber();
#endif
  Suspend([](Fiber& /*thread*/, void* /*argument*/) {}, nullptr);
  ReturnSpares();
}

void FiberHost::Leave() { Resume(thread_); }

void FiberHost::Suspend(AfterSwitch after, void* argument) {
  Switch(*static_cast<Fiber*>(spares_.Take()), after, argument);
}

void FiberHost::Resume(Fiber& fiber) { Switch(fiber, MakeSpare, this); }

void FiberHost::MakeSpare(Fiber& fiber, void* host) { static_cast<FiberHost*>(host)->spares_.Put(&fiber); }

[[gnu::noinline]] void FiberHost::Switch(Fiber& to, AfterSwitch after, void* argument) {
  // The frames that it will return through, all at once rather than miss by miss.
  constexpr ptrdiff_t kPrefetched = 512;
  for (ptrdiff_t offset = 0; offset < kPrefetched; offset += 64)
    __builtin_prefetch(static_cast<char*>(to.context_) + offset);
  // It stops counting as parked before its stack changes.
  to.phase_.store((to.phase_.load(std::memory_order_relaxed) + 1) & ~1U, std::memory_order_relaxed);
  std::atomic_thread_fence(std::memory_order_release);
  Fiber& from = *running_;
  left_ = &from;
  running_ = &to;
  after_ = after;
  argument_ = argument;
  from.label_ = label_.load(std::memory_order_relaxed);
  set_label(to.label_);
  std::memcpy(static_cast<void*>(&from.exceptions_), exceptions_, sizeof from.exceptions_);
  std::memcpy(exceptions_, &to.exceptions_, sizeof to.exceptions_);
  void* const target = to.context_;
#if TRPC_ASAN
  __sanitizer_start_switch_fiber(&from.sanitizer_state_, to.stack_.bottom, to.stack_.size);
#elif TRPC_TSAN
  __tsan_switch_to_fiber(to.sanitizer_state_, 0);
#endif
  const context::transfer_t transfer = JumpWith(target, this, context::jump_fcontext);
  static_cast<FiberHost*>(transfer.data)->Land(transfer.fctx);
}

inline void FiberHost::Land(void* left_context) {
#if TRPC_ASAN
  const void* bottom = nullptr;
  size_t size = 0;
  __sanitizer_finish_switch_fiber(running_->sanitizer_state_, &bottom, &size);
  if (left_ == &thread_) thread_.stack_ = {static_cast<char*>(const_cast<void*>(bottom)), size, nullptr};
#endif
  left_->context_ = left_context;
  after_(*left_, argument_);
}

void FiberHost::Start(context::transfer_t transfer) {
  auto* host = static_cast<FiberHost*>(transfer.data);
  host->Land(transfer.fctx);
  host->loop_(*host->running_);
}

}  // namespace trpc::internal
