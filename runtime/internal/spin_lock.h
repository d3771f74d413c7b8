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
    if (!try_lock()) [[unlikely]] {
      Contend();
    }
  }
  bool try_lock() { return !locked_.exchange(true, std::memory_order_acquire); }
  void unlock() { locked_.store(false, std::memory_order_release); }

 private:
  // Out of line, or every caller would save registers for the yield.
  [[gnu::noinline]] void Contend() {
    constexpr int kSpins = 64;
    int spins = 0;
    do {
      while (locked_.load(std::memory_order_relaxed)) ++spins < kSpins ? CpuRelax() : std::this_thread::yield();
    } while (!try_lock());
  }

  std::atomic<bool> locked_ = false;
};

}  // namespace trpc::internal
