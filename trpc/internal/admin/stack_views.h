#pragma once

#include <cstdint>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "trpc/internal/admin/subject.h"
#include "trpc/internal/page/json.h"
#include "trpc/runtime/internal/inspect/symbols.h"

namespace trpc::internal {

struct NamedProfile {
  struct Stack {
    // Outermost first, starting with the task's method or the thread's name.
    std::vector<std::string> frames;
    uint64_t samples = 0;
  };

  Json View() const;
  // A line for each stack, as flame graph tools read them.
  std::string Folded() const;

  Duration length{};
  Duration period{};
  uint64_t lost = 0;
  std::vector<Stack> stacks;
};

// Where the program is. Both methods wait, and cut their work short once `stopping` is stopped.
class StackViews {
 public:
  StackViews(const Subject& subject, std::stop_token stopping) : subject_(subject), stopping_(std::move(stopping)) {}

  // The stacks of stuck workers and of waiting tasks.
  Json Stacks();
  Result<NamedProfile> Profile(Duration length);

 private:
  std::vector<std::string_view> NamesOf(std::span<void* const> frames);

  const Subject& subject_;
  const std::stop_token stopping_;
  Symbols symbols_;
};

}  // namespace trpc::internal
