#include "trpc/runtime/sync/fiber_local.h"

#include <absl/container/inlined_vector.h>

#include <atomic>
#include <memory>
#include <utility>

#include "trpc/runtime/internal/task_locals.h"

namespace trpc::internal {
namespace {

// A task uses few, so a search beats a table.
class Values final : public TaskLocals {
 public:
  using Value = std::unique_ptr<void, FiberLocalKey::Destroy>;

  Values() = default;
  Values(const Values&) = delete;
  Values& operator=(const Values&) = delete;
  ~Values() override {
    while (!values_.empty()) values_.pop_back();
  }

  void* Find(uint64_t id) const {
    for (const auto& [key, value] : values_) {
      if (key == id) return value.get();
    }
    return nullptr;
  }
  void* Add(uint64_t id, Value value) { return values_.emplace_back(id, std::move(value)).second.get(); }

 private:
  absl::InlinedVector<std::pair<uint64_t, Value>, 4> values_;
};

}  // namespace

uint64_t FiberLocalKey::Id() const {
  static std::atomic<uint64_t> next = 1;
  if (uint64_t id = id_.load(); id == 0) id_.compare_exchange_strong(id, next++);
  return id_.load();
}

void* FiberLocalKey::FindOrCreate(Create create, Destroy destroy) const {
  std::unique_ptr<TaskLocals>& slot = CurrentTaskLocals();
  if (slot == nullptr) slot = std::make_unique<Values>();
  auto& values = static_cast<Values&>(*slot);
  const uint64_t id = Id();
  void* const found = values.Find(id);
  return found != nullptr ? found : values.Add(id, Values::Value(create(), destroy));
}

}  // namespace trpc::internal
