#include "trpc/runtime/internal/depot.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "trpc/runtime/internal/trim_pause.h"

namespace trpc::internal {
namespace {

constinit std::atomic<int> trim_pauses = 0;

}  // namespace

TrimPause::TrimPause() { ++trim_pauses; }

TrimPause::~TrimPause() { --trim_pauses; }

Depot::~Depot() {
  for (const Shelf& shelf : shelves_) DestroyAll(shelf.batches);
}

PoolBatch Depot::Take(uint32_t node) {
  Shelf& shelf = shelves_[node % shelves_.size()];
  const std::lock_guard lock(shelf.lock);
  if (shelf.batches.empty()) return {};
  const PoolBatch batch = shelf.batches.back();
  shelf.batches.pop_back();
  shelf.unused = std::min(shelf.unused, shelf.batches.size());
  return batch;
}

void Depot::Put(PoolBatch batch) {
  if (batch.head == nullptr) return;
  Shelf& shelf = shelves_[batch.head->node % shelves_.size()];
  const std::lock_guard lock(shelf.lock);
  shelf.batches.push_back(batch);
}

size_t Depot::Trim() {
  if (trim_pauses != 0) return 0;
  size_t destroyed = 0;
  for (Shelf& shelf : shelves_) {
    std::vector<PoolBatch> unused;
    {
      const std::lock_guard lock(shelf.lock);
      const auto end = shelf.batches.begin() + static_cast<ptrdiff_t>(shelf.unused);
      unused.assign(shelf.batches.begin(), end);
      shelf.batches.erase(shelf.batches.begin(), end);
      shelf.unused = shelf.batches.size();
    }
    destroyed += DestroyAll(unused);
  }
  return destroyed;
}

size_t Depot::DestroyAll(const std::vector<PoolBatch>& batches) {
  size_t destroyed = 0;
  for (const PoolBatch& batch : batches) {
    destroyed += batch.size;
    for (PoolItem* item = batch.head; item != nullptr;) destroy_(std::exchange(item, item->next_free));
  }
  return destroyed;
}

void DepotCache::Drain() {
  if (depot_ == nullptr) return;
  depot_->Put(std::exchange(full_, {}));
  depot_->Put(std::exchange(current_, {}));
}

bool DepotCache::Refill() {
  current_ = full_.head != nullptr ? std::exchange(full_, {}) : depot_->Take(node_);
  return current_.head != nullptr;
}

void DepotCache::PutSlowly(PoolItem* item) {
  item->next_free = nullptr;
  const PoolBatch single{item, 1};
  depot_->Put(item->node == node_ ? std::exchange(full_, std::exchange(current_, single)) : single);
}

}  // namespace trpc::internal
