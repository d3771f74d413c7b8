#include "trpc/runtime/internal/inspect/symbols.h"

#include <absl/debugging/symbolize.h>
#include <dlfcn.h>
#include <fmt/core.h>
#include <unwind.h>

#include <array>
#include <boost/core/demangle.hpp>

#include "trpc/runtime/this_task.h"

namespace trpc::internal {
namespace {

std::string ReadName(void* code) {
  std::array<char, 1024> name{};
  if (absl::Symbolize(code, name.data(), name.size())) {
    // Abseil's names are shorter, but it leaves those with C++20's operators and constraints mangled.
    return std::string_view(name.data()).starts_with("_Z") ? boost::core::demangle(name.data()) : name.data();
  }
  Dl_info object{};
  if (dladdr(code, &object) == 0) return fmt::format("{}", code);
  const std::string_view path = object.dli_fname;
  return fmt::format("{}+{:#x}", path.substr(path.rfind('/') + 1),
                     static_cast<char*>(code) - static_cast<char*>(object.dli_fbase));
}

}  // namespace

std::string_view Symbols::NameOf(void* frame) {
  void* start = _Unwind_FindEnclosingFunction(frame);
  // A return address may be the first byte of the next function.
  if (start == nullptr) start = static_cast<char*>(frame) - 1;
  if (const auto known = names_.find(start); known != names_.end()) return known->second;
  const std::string& name = names_.emplace(start, ReadName(start)).first->second;
  Yield();
  return name;
}

std::vector<std::string_view> Symbols::NamesOf(std::span<void* const> frames) {
  std::vector<std::string_view> names;
  names.reserve(frames.size());
  for (void* frame : frames) names.push_back(NameOf(frame));
  return names;
}

}  // namespace trpc::internal
