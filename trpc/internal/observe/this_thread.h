#pragma once

#include <cstdint>
#include <limits>

namespace trpc::internal {

// What a thread needs in order to count and to sample without sharing anything.
class ObservingThread {
 public:
  // Ask again after any wait.
  static ObservingThread& Current();

  // Small, and used by no other living thread.
  uint32_t number() const { return number_; }

  // Two independent sequences, so that a trace id has 128 bits of state behind it. Not for secrets.
  uint64_t Random() { return Next(first_); }
  uint64_t OtherRandom() { return Next(second_); }

 private:
  static constexpr uint32_t kNoNumber = std::numeric_limits<uint32_t>::max();

  // SplitMix64.
  static uint64_t Next(uint64_t& state) {
    uint64_t bits = state += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
  }
  void Enrol();

  uint32_t number_ = kNoNumber;
  uint64_t first_ = 0;
  uint64_t second_ = 0;
};

}  // namespace trpc::internal
