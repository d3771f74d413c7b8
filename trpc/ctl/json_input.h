#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include "trpc/ctl/flags.h"
#include "trpc/runtime/internal/descriptor.h"
#include "trpc/runtime/result.h"

namespace trpc::ctl {

// The most that is read from one file.
inline constexpr uint32_t kMaxInputSize = uint32_t{1} << 30;

struct JsonText {
  std::string text;
  // Such as "requests.jsonl:3".
  std::string origin;
};

// Cuts input into JSON values as it arrives. They follow one another, as in JSON Lines, or are the items of an array.
// Only their bounds are checked here.
class JsonInput {
 public:
  JsonInput(std::string text, std::string name) : name_(std::move(name)), pending_(std::move(text)) {}
  // "-" is standard input.
  static Result<JsonInput> Open(const std::string& path);

  // Empty at the end, and once `stop` is requested.
  Result<std::optional<JsonText>> Next(const std::stop_token& stop = {});

 private:
  // Whether `pending_` has a byte at `index`, after reading if need be.
  bool Has(size_t index, const std::stop_token& stop);
  Status SkipByteOrderMark(const std::stop_token& stop);
  // Moves to the start of the next value. False if there is none.
  bool SkipToValue(const std::stop_token& stop);
  // Where the value at `at_` ends, if it does.
  std::optional<size_t> FindEnd(const std::stop_token& stop);

  std::string name_;
  std::string pending_;
  size_t at_ = 0;
  // Invalid when there is no more to read.
  internal::Descriptor file_;
  Status read_status_;
  size_t line_ = 1;
  bool started_ = false;
  bool in_array_ = false;
};

// Every value of each --data and --data-file, or an empty object if there is neither flag.
Result<std::vector<JsonText>> ReadData(const Flags& flags);

}  // namespace trpc::ctl
