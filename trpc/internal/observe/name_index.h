#pragma once

#include <absl/hash/hash.h>

#include <atomic>
#include <bit>
#include <cstddef>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

namespace trpc::internal {

// A map of limited size from names to objects, which only grows. Finding takes no lock and writes nothing; those who
// add must exclude one another.
template <typename T>
class NameIndex {
 public:
  explicit NameIndex(size_t capacity) : slots_(std::bit_ceil(2 * capacity + 1)) {}

  // Null if there is none.
  T* Find(std::string_view name) const {
    for (size_t slot = Home(name);; slot = Next(slot)) {
      const Entry* entry = slots_[slot].load(std::memory_order_acquire);
      if (entry == nullptr) return nullptr;
      if (entry->name == name) return entry->value;
    }
  }

  // Needs a new name, and fewer names than the capacity.
  void Add(std::string_view name, T& value) {
    size_t slot = Home(name);
    while (slots_[slot].load(std::memory_order_relaxed) != nullptr) slot = Next(slot);
    entries_.push_back({std::string(name), &value});
    slots_[slot].store(&entries_.back(), std::memory_order_release);
  }

 private:
  struct Entry {
    std::string name;
    T* value;
  };

  size_t Home(std::string_view name) const { return absl::Hash<std::string_view>()(name) & (slots_.size() - 1); }
  size_t Next(size_t slot) const { return (slot + 1) & (slots_.size() - 1); }

  std::vector<std::atomic<const Entry*>> slots_;
  std::deque<Entry> entries_;
};

}  // namespace trpc::internal
