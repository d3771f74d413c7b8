#include "trpc/codec/grpc/internal/memory.h"

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <new>

#include "trpc/runtime/internal/pool.h"

namespace trpc::internal::grpc {
namespace {

// Precedes each allocation, since the pools need its size back.
struct alignas(std::max_align_t) Head {
  size_t size;
};

// A connection's lasting buffers are just over a power of two, which the pools would double.
constexpr size_t kLargestPooled = 1024;

Head* HeadOf(void* data) { return static_cast<Head*>(data) - 1; }

void* Allocate(size_t size, void* /*user*/) {
  const size_t total = sizeof(Head) + size;
  return new (size <= kLargestPooled ? PoolAllocate(total) : ::operator new(total)) Head{size} + 1;
}

void Free(void* data, void* /*user*/) {
  if (data == nullptr) return;
  Head* head = HeadOf(data);
  head->size <= kLargestPooled ? PoolFree(head, sizeof(Head) + head->size) : ::operator delete(head);
}

void* AllocateZeroed(size_t count, size_t size, void* user) {
  return std::memset(Allocate(count * size, user), 0, count * size);
}

void* Reallocate(void* data, size_t size, void* user) {
  void* moved = Allocate(size, user);
  if (data != nullptr) std::memcpy(moved, data, std::min(size, HeadOf(data)->size));
  Free(data, user);
  return moved;
}

}  // namespace

nghttp2_mem* PooledMemory() {
  static nghttp2_mem memory = {nullptr, Allocate, Free, AllocateZeroed, Reallocate};
  return &memory;
}

}  // namespace trpc::internal::grpc
