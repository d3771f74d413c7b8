#include "trpc/ctl/json_input.h"

#include <absl/strings/ascii.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <string_view>

namespace trpc::ctl {
namespace {

constexpr size_t kPieceSize = size_t{64} << 10;

Status ReadAll(JsonInput input, std::string_view name, std::vector<JsonText>& values) {
  const size_t before = values.size();
  for (size_t bytes = 0; bytes <= kMaxInputSize;) {
    Result<std::optional<JsonText>> value = input.Next();
    if (!value.ok()) return std::move(value).status();
    if (!*value) return values.size() > before ? Status() : Invalid(fmt::format("{} holds no request", name));
    bytes += sizeof(JsonText) + (*value)->text.size();
    values.push_back(**std::move(value));
  }
  return Invalid(fmt::format("{} holds over 1 GiB of requests", name));
}

}  // namespace

Result<JsonInput> JsonInput::Open(const std::string& path) {
  JsonInput input("", path == "-" ? "standard input" : path);
  input.file_ = internal::Descriptor(path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                                 : open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (input.file_.valid()) return input;
  const int error = errno;
  return Status::FromErrno(StatusCode::kInvalidArgument, input.name_, error);
}

bool JsonInput::Has(size_t index, const std::stop_token& stop) {
  while (index >= pending_.size() && file_.valid() && !stop.stop_requested()) {
    constexpr int kStopCheckMilliseconds = 50;
    pollfd watched{.fd = file_.get(), .events = POLLIN, .revents = 0};
    if (poll(&watched, 1, kStopCheckMilliseconds) <= 0) continue;
    std::array<char, kPieceSize> bytes;
    const ssize_t size = read(file_.get(), bytes.data(), bytes.size());
    if (size < 0) read_status_ = Status::FromErrno(StatusCode::kInvalidArgument, name_, errno);
    if (size > 0) pending_.append(bytes.data(), static_cast<size_t>(size));
    if (pending_.size() > kMaxInputSize) read_status_ = Invalid(fmt::format("{} has a request of over 1 GiB", name_));
    if (size == 0 || !read_status_.ok()) file_ = {};
  }
  return index < pending_.size();
}

Status JsonInput::SkipByteOrderMark(const std::stop_token& stop) {
  // Asking for three bytes at once could keep a short first line waiting.
  if (!Has(0, stop) || absl::ascii_isascii(pending_[0]) || !Has(2, stop)) return {};
  if (pending_.starts_with("\xef\xbb\xbf")) at_ = 3;
  const bool utf16 = pending_.starts_with("\xff\xfe") || pending_.starts_with("\xfe\xff");
  return utf16 ? Invalid(fmt::format("{} is in UTF-16; save it as UTF-8", name_)) : Status();
}

bool JsonInput::SkipToValue(const std::stop_token& stop) {
  for (;; ++at_) {
    if (at_ >= kPieceSize && at_ >= pending_.size() / 2) pending_.erase(0, std::exchange(at_, 0));
    if (!Has(at_, stop)) return false;
    const char c = pending_[at_];
    if (c == (in_array_ ? ']' : '[')) {
      in_array_ = !in_array_;
    } else if (c == '\n') {
      ++line_;
    } else if (!absl::ascii_isspace(c) && c != ',') {
      return true;
    }
  }
}

std::optional<size_t> JsonInput::FindEnd(const std::stop_token& stop) {
  size_t depth = 0;
  bool in_string = false;
  size_t end = at_;
  for (; Has(end, stop); ++end) {
    const char c = pending_[end];
    if (in_string) {
      if (c == '\n') return std::nullopt;
      if (c == '\\') ++end;
      in_string = c != '"';
      if (!in_string && depth == 0) return end + 1;
    } else if (c == '"') {
      in_string = true;
    } else if (c == '{' || c == '[') {
      ++depth;
    } else if (depth > 0) {
      if ((c == '}' || c == ']') && --depth == 0) return end + 1;
    } else if (end > at_ && (!absl::ascii_isgraph(c) || c == ',' || c == ']')) {
      return end;
    }
  }
  return depth == 0 && !in_string ? std::optional(end) : std::nullopt;
}

Result<std::optional<JsonText>> JsonInput::Next(const std::stop_token& stop) {
  if (!std::exchange(started_, true)) {
    if (Status status = SkipByteOrderMark(stop); !status.ok()) return status;
  }
  const bool found = SkipToValue(stop);
  if (found && std::string_view("{[\"-0123456789tfn").find(pending_[at_]) == std::string_view::npos) {
    return Invalid(fmt::format("{}:{}: JSON cannot start with {}", name_, line_, Quote(pending_.substr(at_, 20))));
  }
  // A value ends after its first byte at the earliest.
  const size_t end = found ? FindEnd(stop).value_or(0) : 0;
  if (!read_status_.ok()) return read_status_;
  if (stop.stop_requested() || (!found && !in_array_)) return std::nullopt;
  std::string origin = fmt::format("{}:{}", name_, line_);
  if (end == 0) return Invalid(fmt::format("{}: the JSON lacks a closing quote or bracket", origin));
  JsonText value{pending_.substr(at_, end - at_), std::move(origin)};
  line_ += std::ranges::count(value.text, '\n');
  at_ = end;
  return value;
}

Result<std::vector<JsonText>> ReadData(const Flags& flags) {
  std::vector<JsonText> values;
  for (const std::string& text : flags.All("data")) {
    if (Status status = ReadAll(JsonInput(text, "--data"), "--data", values); !status.ok()) return status;
  }
  for (const std::string& path : flags.All("data-file")) {
    Result<JsonInput> input = JsonInput::Open(path);
    if (!input.ok()) return std::move(input).status();
    if (Status status = ReadAll(*std::move(input), path, values); !status.ok()) return status;
  }
  if (values.empty()) values.push_back({"{}", "without --data"});
  return values;
}

}  // namespace trpc::ctl
