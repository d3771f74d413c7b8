#pragma once

// The process's memory pools: raw memory by size class, and constructed objects by type. Like malloc they serve every
// thread. A running Runtime gives back what has lain unused for a second or two.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <new>

#include "trpc/runtime/clock.h"
#include "trpc/runtime/internal/depot.h"

namespace trpc::internal {

// Larger requests go straight to the heap.
inline constexpr size_t kMaxPooledSize = size_t{256} << 10;

// How many bytes PoolAllocate(size) really provides.
constexpr size_t PooledSize(size_t size) {
  constexpr size_t kSmallest = 64;
  if (size > kMaxPooledSize) return size;
  return size <= kSmallest ? kSmallest : std::bit_ceil(size);
}

// Inline, since most sizes are constants.
constexpr uint32_t SizeClass(size_t size) {
  return static_cast<uint32_t>(std::bit_width((size - (size != 0)) | (PooledSize(0) - 1))) -
         std::countr_zero(PooledSize(0));
}
void* AllocateInClass(uint32_t size_class, size_t size);
void FreeInClass(uint32_t size_class, void* data) noexcept;

// Aligned like malloc. `size` must be in the same size class for both calls.
inline void* PoolAllocate(size_t size) {
  return size <= kMaxPooledSize ? AllocateInClass(SizeClass(size), size) : ::operator new(size);
}
inline void PoolFree(void* data, size_t size) noexcept {
  size <= kMaxPooledSize ? FreeInClass(SizeClass(size), data) : ::operator delete(data);
}

// A base class that makes `new` and `delete` use the pools.
struct Pooled {
  static void* operator new(size_t size) { return PoolAllocate(size); }
  static void operator delete(void* data, size_t size) { PoolFree(data, size); }
  static void* operator new(size_t size, std::align_val_t alignment) { return ::operator new(size, alignment); }
  static void operator delete(void* data, std::align_val_t alignment) { ::operator delete(data, alignment); }
};

template <typename T>
struct PoolAllocator {
  using value_type = T;
  PoolAllocator() = default;
  template <typename U>
  PoolAllocator(const PoolAllocator<U>& /*other*/) {}
  // NOLINTBEGIN(bugprone-sizeof-expression): T may well be a pointer.
  T* allocate(size_t count) { return static_cast<T*>(PoolAllocate(count * sizeof(T))); }
  void deallocate(T* data, size_t count) { PoolFree(static_cast<void*>(data), count * sizeof(T)); }
  // NOLINTEND(bugprone-sizeof-expression)
  friend bool operator==(const PoolAllocator&, const PoolAllocator&) = default;
};

uint32_t RegisterPool(Depot::Destroy destroy, uint32_t batch_size, size_t object_size);
PoolItem* TakeFromPool(uint32_t pool, PoolItem* (*make)());
void PutInPool(uint32_t pool, PoolItem* item) noexcept;

// Keeps objects of T, a PoolItem, constructed between uses. A thread holds on to at most 2 * kBatchSize.
template <typename T, uint32_t kBatchSize = 64>
class ObjectPool {
 public:
  static T* Take() {
    return static_cast<T*>(TakeFromPool(Id(), []() -> PoolItem* { return new T; }));
  }
  static void Put(T* object) noexcept { PutInPool(Id(), object); }

 private:
  static uint32_t Id() {
    static const uint32_t kId =
        RegisterPool([](PoolItem* item) { delete static_cast<T*>(item); }, kBatchSize, sizeof(T));
    return kId;
  }
};

// Says which NUMA node the calling thread runs on. Call it before the thread allocates.
void SetPoolNode(uint32_t node);
// Hands the calling thread's share to the common stock.
void DrainThreadPools();
// Frees what has lain unused in the common stock since the previous trim, unless that was less than `unused_for` ago.
// Returns roughly how many bytes that was.
size_t TrimPools(Duration unused_for);

}  // namespace trpc::internal
