#include "trpc/runtime/internal/stack_pool.h"

#include <sys/mman.h>
#include <unistd.h>

#include "trpc/runtime/internal/sanitizers.h"

namespace trpc::internal {
namespace {

constexpr int kMadvGuardInstall = 102;

bool Guard(char* start) {
  return (StackPool::HasGuardRegions() && madvise(start, StackPool::kGuardSize, kMadvGuardInstall) == 0) ||
         mprotect(start, StackPool::kGuardSize, PROT_NONE) == 0;
}

size_t WholePages(size_t size) {
  const auto page = static_cast<size_t>(getpagesize());
  return (size + page - 1) / page * page;
}

}  // namespace

bool StackPool::HasGuardRegions() {
  // An empty range checks only the advice. qemu-user accepts any advice and ignores it, which would leave no guard.
  constexpr int kNoAdvice = -1;
  static const bool has = madvise(nullptr, 0, kMadvGuardInstall) == 0 && madvise(nullptr, 0, kNoAdvice) != 0;
  return has;
}

StackPool::StackPool(size_t stack_size) : stack_size_(WholePages(stack_size)) {}

std::optional<StackPool::Stack> StackPool::Allocate() {
  const std::lock_guard lock(mutex_);
  if (with_room_.empty()) {
    const size_t size = kStacksPerSlab * stride();
    void* start =
        mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK, -1, 0);
    if (start == MAP_FAILED) return std::nullopt;
    madvise(start, size, MADV_NOHUGEPAGE);
    auto* slab = new Slab;
    slab->pool = this;
    slab->start = static_cast<char*>(start);
    with_room_.push_front(*slab);
  }
  Slab& slab = with_room_.front();
  char* bottom = nullptr;
  if (slab.free.empty()) {
    char* guard = slab.start + slab.guarded * stride();
    if (!Guard(guard)) return std::nullopt;
    ++slab.guarded;
    bottom = guard + kGuardSize;
  } else {
    bottom = slab.free.back();
    slab.free.pop_back();
  }
  if (slab.free.empty() && slab.guarded == kStacksPerSlab) with_room_.pop_front();
  return Stack{bottom, stack_size_, &slab};
}

void StackPool::Free(Stack stack) {
  Unpoison(stack.bottom, stack.size);
  madvise(stack.bottom, stack.size, MADV_DONTNEED);
  Slab* slab = stack.slab;
  StackPool& pool = *slab->pool;
  {
    const std::lock_guard lock(pool.mutex_);
    slab->free.push_back(stack.bottom);
    // Ahead of the slab that still needs guards, which the kernel may refuse.
    if (!slab->is_linked()) pool.with_room_.push_front(*slab);
    if (slab->free.size() < slab->guarded) return;
    pool.with_room_.erase(pool.with_room_.iterator_to(*slab));
  }
  // Only unmapping frees the page tables.
  munmap(slab->start, kStacksPerSlab * pool.stride());
  delete slab;
}

}  // namespace trpc::internal
