#include "trpc/runtime/internal/pool.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <mutex>
#include <new>

#include "trpc/runtime/check.h"
#include "trpc/runtime/internal/sanitizers.h"
#include "trpc/runtime/internal/thread_local.h"

namespace trpc::internal {
namespace {

constexpr uint32_t kSizeClasses = SizeClass(kMaxPooledSize) + 1;
constexpr uint32_t kMaxPools = 32;

// Precedes each piece of raw memory.
struct alignas(alignof(std::max_align_t)) Header : PoolItem {};

class Registry {
 public:
  struct Pool {
    Depot* depot = nullptr;
    size_t object_size = 0;
  };

  Registry() {
    for (size_t size = PooledSize(0); size <= kMaxPooledSize; size *= 2) {
      const auto batch_size = static_cast<uint32_t>(std::clamp<size_t>(2 * kMaxPooledSize / size, 4, 64));
      Add([](PoolItem* item) { ::operator delete(item); }, batch_size, size);
    }
  }

  uint32_t Add(Depot::Destroy destroy, uint32_t batch_size, size_t object_size) {
    const std::lock_guard lock(mutex_);
    TRPC_CHECK(size_ < kMaxPools, "too many kinds of pooled object");
    pools_[size_] = {new Depot(destroy, batch_size), object_size};
    return size_++;
  }

  const Pool& operator[](uint32_t id) const { return pools_[id]; }
  const Pool* begin() const { return pools_.data(); }
  const Pool* end() const { return pools_.data() + size_; }

 private:
  std::mutex mutex_;
  std::array<Pool, kMaxPools> pools_;
  std::atomic<uint32_t> size_ = 0;
};

// Never destroyed: other threads and static destructors may still free into it.
Registry& Pools() {
  static auto* const kRegistry = new Registry;
  return *kRegistry;
}

struct ThreadCaches {
  std::array<DepotCache, kMaxPools> caches;
  uint32_t node = 0;
  bool exiting = false;
};
constinit thread_local ThreadCaches this_thread;

struct DrainAtExit {
  ~DrainAtExit() {
    DrainThreadPools();
    this_thread = {.caches = {}, .node = this_thread.node, .exiting = true};
  }
};

// Runs `use` on the thread's cache for a pool that it has not used yet, or no longer has.
template <typename Use>
[[gnu::noinline]] auto WithNewCache(uint32_t pool, Use use) {
  if (!this_thread.exiting) {
    thread_local const DrainAtExit kDrain;
    return use(this_thread.caches[pool] = DepotCache(*Pools()[pool].depot, this_thread.node));
  }
  struct Temporary : DepotCache {
    using DepotCache::DepotCache;
    ~Temporary() { Drain(); }
  } cache(*Pools()[pool].depot, this_thread.node);
  return use(cache);
}

template <typename Use>
auto WithCache(uint32_t pool, Use use) {
  DepotCache& cache = this_thread.caches[pool];
  return cache.attached() ? use(cache) : WithNewCache(pool, use);
}

// The slow halves are out of line, so that the fast ones need no stack frame.

template <typename Make>
[[gnu::noinline]] PoolItem* RefillOrMake(uint32_t pool, Make make) {
  PoolItem* item = WithCache(pool, [](DepotCache& cache) { return cache.Take(); });
  if (item == nullptr) {
    item = make();
    item->node = this_thread.node;
  }
  return item;
}

template <typename Make>
[[gnu::always_inline]] inline PoolItem* TakeOrMake(uint32_t pool, Make make) {
  PoolItem* item = this_thread.caches[pool].TryTake();
  return item != nullptr ? item : RefillOrMake(pool, make);
}

[[gnu::noinline]] void PutSlowly(uint32_t pool, PoolItem* item) {
  WithCache(pool, [item](DepotCache& cache) { cache.Put(item); });
}

[[gnu::always_inline]] inline void Put(uint32_t pool, PoolItem* item) {
  if (!this_thread.caches[pool].TryPut(item)) PutSlowly(pool, item);
}

}  // namespace

TRPC_READS_THREAD_LOCAL void* AllocateInClass(uint32_t size_class, size_t size) {
  PoolItem* item =
      TakeOrMake(size_class, [size] { return new (::operator new(sizeof(Header) + PooledSize(size))) Header; });
  void* data = static_cast<Header*>(item) + 1;
  Unpoison(data, size);
  return data;
}

TRPC_READS_THREAD_LOCAL void FreeInClass(uint32_t size_class, void* data) noexcept {
  Poison(data, PooledSize(0) << size_class);
  Put(size_class, static_cast<Header*>(data) - 1);
}

uint32_t RegisterPool(Depot::Destroy destroy, uint32_t batch_size, size_t object_size) {
  static_assert(kSizeClasses < kMaxPools);
  return Pools().Add(destroy, batch_size, object_size);
}

TRPC_READS_THREAD_LOCAL PoolItem* TakeFromPool(uint32_t pool, PoolItem* (*make)()) { return TakeOrMake(pool, make); }

TRPC_READS_THREAD_LOCAL void PutInPool(uint32_t pool, PoolItem* item) noexcept { Put(pool, item); }

TRPC_READS_THREAD_LOCAL void SetPoolNode(uint32_t node) {
  DrainThreadPools();
  this_thread = {.caches = {}, .node = node};
}

TRPC_READS_THREAD_LOCAL void DrainThreadPools() {
  for (DepotCache& cache : this_thread.caches) cache.Drain();
}

size_t TrimPools(Duration unused_for) {
  static std::atomic<TimePoint> last_trim;
  const TimePoint now = Clock::now();
  if (TimePoint last = last_trim; now - last < unused_for || !last_trim.compare_exchange_strong(last, now)) return 0;
  size_t bytes = 0;
  for (const Registry::Pool& pool : Pools()) bytes += pool.depot->Trim() * pool.object_size;
  return bytes;
}

}  // namespace trpc::internal
