#pragma once

#include <absl/container/node_hash_map.h>

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace trpc::internal {

// Names the functions of frames. Reading a name from the program's file takes milliseconds, so each is kept, and other
// tasks run after each. For one thread.
class Symbols {
 public:
  // Such as "shop::Cart::Add()", or "libc.so.6+0x8a0f0" where the file has no name. Valid as long as this object.
  std::string_view NameOf(void* frame);
  std::vector<std::string_view> NamesOf(std::span<void* const> frames);

 private:
  // By the function's start.
  absl::node_hash_map<void*, std::string> names_;
};

}  // namespace trpc::internal
