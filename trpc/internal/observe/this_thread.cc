#include "trpc/internal/observe/this_thread.h"

#include <pthread.h>

#include <mutex>
#include <random>
#include <utility>
#include <vector>

#include "trpc/runtime/check.h"
#include "trpc/runtime/internal/thread_local.h"

namespace trpc::internal {
namespace {

// The mutex also orders a thread's last counts before the first ones of the thread that inherits its number.
struct Numbers {
  std::mutex mutex;
  std::vector<uint32_t> free;
  uint32_t next = 0;
};

// Never destroyed, since threads may end after main.
Numbers& AllNumbers() {
  static auto* const kNumbers = new Numbers;
  return *kNumbers;
}

}  // namespace

TRPC_READS_THREAD_LOCAL ObservingThread& ObservingThread::Current() {
  constinit thread_local ObservingThread current;
  if (current.number_ == kNoNumber) [[unlikely]] {
    current.Enrol();
  }
  return current;
}

[[gnu::noinline]] void ObservingThread::Enrol() {
  // A key's destructor runs after those of thread_locals, which may still count.
  static const pthread_key_t kKey = [] {
    const auto leave = [](void* thread) {
      const std::lock_guard lock(AllNumbers().mutex);
      AllNumbers().free.push_back(std::exchange(static_cast<ObservingThread*>(thread)->number_, kNoNumber));
    };
    pthread_key_t key{};
    TRPC_CHECK(pthread_key_create(&key, leave) == 0, "no thread-specific key is left");
    return key;
  }();
  pthread_setspecific(kKey, this);

  std::random_device device;
  std::uniform_int_distribution<uint64_t> seeds;
  first_ = seeds(device);
  second_ = seeds(device);

  Numbers& numbers = AllNumbers();
  const std::lock_guard lock(numbers.mutex);
  if (numbers.free.empty()) numbers.free.push_back(numbers.next++);
  number_ = numbers.free.back();
  numbers.free.pop_back();
}

}  // namespace trpc::internal
