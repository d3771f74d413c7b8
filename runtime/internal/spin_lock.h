#pragma once

#include <atomic>
#include <thread>

namespace trpc::internal {

inline void CpuRelax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

// Guards a few instructions, never a wait. Gives up the CPU soon, since the holder may have been preempted.
class SpinLock {
 public:
  void lock() {
    for (int spins = 0; !try_lock();) {
      while (locked_.load(std::memory_order_relaxed)) {
        if (++spins < kSpins) {
          CpuRelax();
        } else {
          std::this_thread::yield();
        }
      }
    }
  }
  bool try_lock() { return !locked_.exchange(true, std::memory_order_acquire); }
  void unlock() { locked_.store(false, std::memory_order_release); }

 private:
  static constexpr int kSpins = 64;
  std::atomic<bool> locked_ = false;
};

}  // namespace trpc::internal
