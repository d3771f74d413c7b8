#pragma once

// A command's flags: declared once, for both parsing and --help.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "trpc/config/internal/messages.h"
#include "trpc/runtime/clock.h"
#include "trpc/runtime/result.h"

namespace trpc::ctl {

using internal::Invalid;
using internal::Quote;

struct Flag {
  std::string_view name;
  // Empty for a switch, which takes no value.
  std::string_view placeholder;
  std::string_view fallback;
  std::string_view help;
};

struct FlagGroup {
  std::string_view title;
  std::span<const Flag> flags;
};

// What a command line says. A reader that meets a bad value returns a harmless one, and the first complaint is kept.
class Flags {
 public:
  Flags(std::span<char*> args, std::span<const FlagGroup> groups);

  // What is not a flag, and everything after "--".
  const std::vector<std::string>& operands() const { return operands_; }
  bool wants_help() const { return wants_help_; }

  bool Has(std::string_view name) const { return !All(name).empty(); }
  std::vector<std::string> All(std::string_view name) const;
  // The last value given, or else the fallback. So are those below.
  std::string Text(std::string_view name) const;
  // Split at commas.
  std::vector<std::string> List(std::string_view name) const;
  uint32_t Number(std::string_view name, uint32_t least, uint32_t most);
  std::vector<uint32_t> Numbers(std::string_view name, uint32_t least, uint32_t most);
  Duration Time(std::string_view name, Duration least, Duration most);
  // The position in `words` of the value, which may be in any letter case.
  size_t Choice(std::string_view name, const std::vector<std::string>& words);

  // One part for each time that `name` is given, with the flags of `members` that follow it.
  std::vector<Flags> SplitAt(std::string_view name, std::span<const Flag> members);
  // Gives a flag this value unless it has one.
  void Default(std::string_view name, std::string value);

  void Complain(Status status);
  const Status& status() const { return status_; }

 private:
  const Flag* Find(std::string_view name) const;
  uint32_t ParseNumber(std::string_view name, const std::string& text, uint32_t least, uint32_t most);

  std::span<const FlagGroup> groups_;
  std::vector<std::pair<std::string_view, std::string>> given_;
  std::vector<std::string> operands_;
  bool wants_help_ = false;
  Status status_;
};

// "250ms" and the like.
Result<Duration> ParseTime(const std::string& text, Duration least, Duration most);

enum ExitCode : int { kSucceeded = 0, kFailed = 1, kBadInput = 2, kCannotReach = 3 };

struct Command {
  std::string_view name;
  std::string_view synopsis;
  std::string_view description;
  std::vector<FlagGroup> groups;
  size_t most_operands = 0;
  // An error is printed, and ends in kBadInput if it is kInvalidArgument or kNotFound, and else in kCannotReach.
  Result<ExitCode> (*run)(Flags& flags);
};

int RunCommand(const Command& command, std::span<char*> args);

}  // namespace trpc::ctl
