#pragma once

#include <cstdint>
#include <string>

namespace trpc::ctl {

// A thread model to try.
struct Candidate {
  enum class Model : uint8_t { kFiberV1, kFiberV2, kMerge, kSeparate, kActor, kCustom };

  // Such as "merge x4", or "current".
  std::string name{};
  Model model = Model::kCustom;
  // The threads that run handlers. 0 stands for the instance as the user's file has it.
  uint32_t workers = 0;

  bool is_current() const { return workers == 0; }
};

}  // namespace trpc::ctl
