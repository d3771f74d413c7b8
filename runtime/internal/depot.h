#pragma once

// Free objects of one kind. Each thread keeps up to two batches in a DepotCache and trades whole batches with the
// shared Depot, so an object made on one thread and freed on another costs one lock per batch. An object only ever
// returns to the NUMA node that made it.

#include <array>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "trpc/runtime/internal/spin_lock.h"

namespace trpc::internal {

struct PoolItem {
  PoolItem* next_free = nullptr;
  uint32_t node = 0;
};

struct PoolBatch {
  PoolItem* head = nullptr;
  uint32_t size = 0;
};

class Depot {
 public:
  using Destroy = void (*)(PoolItem*);

  Depot(Destroy destroy, uint32_t batch_size) : destroy_(destroy), batch_size_(batch_size) {}
  Depot(const Depot&) = delete;
  Depot& operator=(const Depot&) = delete;
  ~Depot();

  uint32_t batch_size() const { return batch_size_; }
  // An empty batch if there is none.
  PoolBatch Take(uint32_t node);
  void Put(PoolBatch batch);
  // Destroys what has lain unused since the previous call, and returns how many objects that was.
  size_t Trim();

 private:
  struct alignas(64) Shelf {
    SpinLock lock;
    std::vector<PoolBatch> batches;
    size_t unused = 0;  // The fewest batches there have been since the last trim.
  };
  size_t DestroyAll(const std::vector<PoolBatch>& batches);

  const Destroy destroy_;
  const uint32_t batch_size_;
  std::array<Shelf, 16> shelves_;  // By node. Larger machines share shelves.
};

class DepotCache {
 public:
  constexpr DepotCache() = default;
  DepotCache(Depot& depot, uint32_t node) : depot_(&depot), node_(node), batch_size_(depot.batch_size()) {}

  bool attached() const { return depot_ != nullptr; }
  uint32_t node() const { return node_; }
  bool empty() const { return current_.head == nullptr && full_.head == nullptr; }

  // Null if the caller has to make a new object, which then takes node() for its node.
  PoolItem* Take() { return current_.head != nullptr || Refill() ? TryTake() : nullptr; }
  void Put(PoolItem* item) {
    if (!TryPut(item)) PutSlowly(item);
  }

  // These touch only the batch in use, and fail on a cache that is not attached.
  PoolItem* TryTake() {
    if (current_.head == nullptr) return nullptr;
    --current_.size;
    return std::exchange(current_.head, current_.head->next_free);
  }
  bool TryPut(PoolItem* item) {
    if (current_.size >= batch_size_ || item->node != node_) return false;
    item->next_free = std::exchange(current_.head, item);
    ++current_.size;
    return true;
  }

  // Hands everything to the depot, where trimming can reach it.
  void Drain();

 private:
  bool Refill();
  void PutSlowly(PoolItem* item);

  PoolBatch current_;
  PoolBatch full_;
  Depot* depot_ = nullptr;
  uint32_t node_ = 0;
  uint32_t batch_size_ = 0;
};

}  // namespace trpc::internal
