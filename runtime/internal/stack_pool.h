#pragma once

#include <boost/intrusive/list.hpp>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

namespace trpc::internal {

// Address space for stacks, mapped a slab at a time. Each stack lies above a guard, and its pages are committed when
// first touched, on the node of the thread that does so. Thread-safe.
class StackPool {
  struct Slab;

 public:
  static constexpr size_t kGuardSize = size_t{64} << 10;

  struct Stack {
    char* bottom = nullptr;
    size_t size = 0;
    Slab* slab = nullptr;

    bool Guards(const void* address) const {
      return reinterpret_cast<uintptr_t>(bottom) - reinterpret_cast<uintptr_t>(address) - 1 < kGuardSize;
    }
  };

  // Since Linux 6.13 a guard needs no mapping of its own. Without that, vm.max_map_count allows about 32,000 stacks.
  static bool HasGuardRegions();

  explicit StackPool(size_t stack_size);

  // None if the kernel will not map or guard another.
  std::optional<Stack> Allocate();
  // Gives the stack's memory back to the kernel.
  static void Free(Stack stack);

 private:
  struct Slab : boost::intrusive::list_base_hook<> {
    StackPool* pool = nullptr;
    char* start = nullptr;
    size_t guarded = 0;  // Stacks are guarded in order, when first needed.
    std::vector<char*> free;
  };
  static constexpr size_t kStacksPerSlab = 64;

  size_t stride() const { return kGuardSize + stack_size_; }

  const size_t stack_size_;
  std::mutex mutex_;
  boost::intrusive::list<Slab> with_room_;
};

}  // namespace trpc::internal
