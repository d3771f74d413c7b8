#include "trpc/config/internal/small_file.h"

#include <absl/strings/strip.h>
#include <fmt/core.h>

#include <fstream>

#include "trpc/config/internal/messages.h"
#include "trpc/runtime/internal/last_error.h"

namespace trpc::internal {

Result<std::string> ReadFileStart(std::string_view what, const std::string& path, size_t size) {
  std::ifstream file(path, std::ios::binary);
  std::string text(size, '\0');
  if (file) file.read(text.data(), static_cast<std::streamsize>(text.size()));
  if (!file.is_open() || file.bad()) {
    const int error = LastError();
    return Status::FromErrno(StatusCode::kNotFound, fmt::format("read {} {}", what, Quote(path)), error);
  }
  text.resize(file.gcount());
  return text;
}

Result<std::string> ReadSecretFile(std::string_view what, const std::string& path) {
  constexpr size_t kMaxSize = size_t{1} << 20;
  Result<std::string> text = ReadFileStart(what, path, kMaxSize + 1);
  if (!text.ok()) return text;
  if (text->size() > kMaxSize) return At(path, Invalid("the file is larger than 1 MiB"));
  return std::string(absl::StripPrefix(*text, "\xEF\xBB\xBF"));
}

}  // namespace trpc::internal
