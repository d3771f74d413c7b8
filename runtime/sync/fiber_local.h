#pragma once

#include <atomic>
#include <cstdint>

namespace trpc {

namespace internal {

// FiberLocal without its type.
class FiberLocalKey {
 public:
  using Create = void* (*)();
  using Destroy = void (*)(void*);

  void* FindOrCreate(Create create, Destroy destroy) const;

 private:
  uint64_t Id() const;

  // Given at first use, so that a static key needs no constructor to run. Never reused: values may outlive their key.
  mutable std::atomic<uint64_t> id_ = 0;
};

}  // namespace internal

// What thread_local is to a thread, for a task: a value that follows it across waits, whichever thread it resumes on.
// Declare it static, as a thread_local would be.
//
// A task's value is value-initialized at first use and destroyed when the task ends, the newest first; a destructor
// that uses a FiberLocal finds a fresh value. The tasks that it spawns have values of their own. A thread outside every
// runtime counts as one task.
template <typename T>
class FiberLocal {
 public:
  // The reference stays valid across waits.
  T& operator*() const {
    return *static_cast<T*>(
        key_.FindOrCreate([]() -> void* { return new T(); }, [](void* value) { delete static_cast<T*>(value); }));
  }
  T* operator->() const { return &**this; }

 private:
  internal::FiberLocalKey key_;
};

}  // namespace trpc
