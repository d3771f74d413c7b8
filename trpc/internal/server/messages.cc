#include "trpc/internal/server/messages.h"

#include "trpc/runtime/internal/pool.h"

namespace trpc::internal {
namespace {

// Large ones are kept apart and singly, so that they are freed when large calls stop while small ones go on.
using SmallPool = ObjectPool<Messages, 32>;
using LargePool = ObjectPool<Messages, 1>;
constexpr size_t kLargeSize = size_t{16} << 10;

}  // namespace

Messages& Messages::Take(const Method& method, size_t request_size) {
  const bool large = request_size >= kLargeSize;
  Messages& self = large ? *LargePool::Take() : *SmallPool::Take();
  self.large_ = large;
  if (self.request_prototype_ != method.request_prototype || self.reply_prototype_ != method.reply_prototype) {
    if (self.request_prototype_ != nullptr) self.Discard();
    self.request_prototype_ = method.request_prototype;
    self.reply_prototype_ = method.reply_prototype;
    self.request_ = method.request_prototype->New(&self.arena_);
    self.reply_ = method.reply_prototype->New(&self.arena_);
  }
  return self;
}

void Messages::Return(size_t size) {
  constexpr size_t kOverhead = 64;
  constexpr size_t kLargeReuses = 32;
  churn_ += size + kOverhead;
  if (size != kUnknownSize && churn_ <= (large_ ? kLargeReuses * size : 4 * kLargeSize)) {
    request_->Clear();
    reply_->Clear();
  } else {
    Discard();
  }
  large_ ? LargePool::Put(this) : SmallPool::Put(this);
}

void Messages::Discard() {
  arena_.Reset();
  request_prototype_ = nullptr;
  churn_ = 0;
}

}  // namespace trpc::internal
