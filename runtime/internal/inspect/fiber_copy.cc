#include "trpc/runtime/internal/inspect/fiber_copy.h"

#include <atomic>
#include <utility>

#include "trpc/runtime/internal/fiber.h"
#include "trpc/runtime/internal/inspect/unsanitized.h"
#include "trpc/runtime/internal/inspect/unwind.h"

namespace trpc::internal {
namespace {

// Reads what the fiber's thread may be writing.
template <typename Word>
TRPC_UNSANITIZED Word Peek(const Word& word) {
  return static_cast<const volatile Word&>(word);
}

}  // namespace

bool FiberCopy::Take(const Fiber& fiber, bool with_stack) {
  const uint32_t phase = fiber.phase_.load(std::memory_order_acquire);
  if (!Fiber::IsParked(phase)) return false;
  CopyFields(fiber);
  if (with_stack) CopyStack(fiber);
  std::atomic_thread_fence(std::memory_order_acquire);
  return fiber.phase_.load(std::memory_order_relaxed) == phase;
}

void FiberCopy::CopyFields(const Fiber& fiber) {
  label_ = Peek(fiber.label_);
  parked_at_ = Peek(fiber.parked_at_);
  trace_id_ = {Peek(fiber.trace_id_.high), Peek(fiber.trace_id_.low)};
  context_ = nullptr;
}

void FiberCopy::CopyStack(const Fiber& fiber) {
  constexpr size_t kWord = sizeof(uintptr_t);
  // The copy lies in a cache line as the stack does, for frames that have aligned themselves.
  constexpr size_t kLine = 64;
  const auto* from = static_cast<const uintptr_t*>(Peek(fiber.context_));
  const auto start = reinterpret_cast<uintptr_t>(from);
  const size_t size = reinterpret_cast<uintptr_t>(&fiber) - start;
  if (const size_t needed = (kUnwindRoom + kLine + size) / kWord; stack_.size() < needed) stack_.resize(needed);
  uintptr_t* to = stack_.data() + kUnwindRoom / kWord;
  to += (start - reinterpret_cast<uintptr_t>(to)) % kLine / kWord;
  const uintptr_t shift = reinterpret_cast<uintptr_t>(to) - start;
  for (size_t index = 0; index < size / kWord; ++index) {
    const uintptr_t word = Peek(from[index]);
    to[index] = word - start <= size ? word + shift : word;
  }
  context_ = to;
}

std::vector<void*> FiberCopy::Unwind() {
  constexpr size_t kMostFrames = 64;
  if (context_ == nullptr) return {};
  std::vector<void*> frames(kMostFrames);
  frames.resize(UnwindSuspended(std::exchange(context_, nullptr), frames));
  return frames;
}

}  // namespace trpc::internal
