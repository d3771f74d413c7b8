#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace trpc::internal {

// Appends as many whole characters of `text` as fit in `max_size` bytes, with U+FFFD for each byte that is not UTF-8.
// One such byte would have Prometheus refuse a whole scrape, and a collector a whole batch.
void AppendCleanText(std::string& to, std::string_view text, size_t max_size);

inline std::string CleanText(std::string_view text, size_t max_size) {
  std::string clean;
  AppendCleanText(clean, text, max_size);
  return clean;
}

}  // namespace trpc::internal
