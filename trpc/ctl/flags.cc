#include "trpc/ctl/flags.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <absl/time/time.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdio>

#include "trpc/ctl/text.h"

namespace trpc::ctl {
namespace {

Status UnknownFlag(std::string_view name, std::span<const FlagGroup> groups) {
  std::vector<std::string> known;
  for (const FlagGroup& group : groups) {
    for (const Flag& flag : group.flags) known.push_back(fmt::format("--{}", flag.name));
  }
  return Invalid(fmt::format("unknown flag {}; {}", Quote(name), internal::Suggest(name, known)));
}

void PrintHelp(const Command& command) {
  fmt::print("Usage: trpcctl {} {}\n\n{}\n", command.name, command.synopsis, command.description);
  for (const FlagGroup& group : command.groups) {
    fmt::print("\n{}:\n", group.title);
    for (const Flag& flag : group.flags) {
      fmt::print("  {:<23}{}{}\n",
                 fmt::format("--{}{}{}", flag.name, flag.placeholder.empty() ? "" : "=", flag.placeholder), flag.help,
                 flag.fallback.empty() ? "" : fmt::format(" [{}]", flag.fallback));
    }
  }
  fmt::print(
      "\nExits 0 on success, 1 if a call or a goal failed, 2 for bad input and 3 if the server is out of reach.\n");
}

}  // namespace

Flags::Flags(std::span<char*> args, std::span<const FlagGroup> groups) : groups_(groups) {
  bool only_operands = false;
  for (size_t i = 0; i < args.size(); ++i) {
    const std::string_view argument = args[i];
    const std::string_view name = argument.substr(0, argument.find('='));
    const Flag* const flag = name.starts_with("--") ? Find(name.substr(2)) : nullptr;
    if (only_operands || !argument.starts_with('-')) {
      operands_.emplace_back(argument);
    } else if (argument == "--") {
      only_operands = true;
    } else if (argument == "--help" || argument == "-h") {
      wants_help_ = true;
    } else if (flag == nullptr) {
      Complain(UnknownFlag(name, groups));
    } else if (flag->placeholder.empty()) {
      if (name != argument) Complain(Invalid(fmt::format("{} takes no value", name)));
      given_.emplace_back(flag->name, "");
    } else if (name != argument) {
      given_.emplace_back(flag->name, argument.substr(name.size() + 1));
    } else if (i + 1 < args.size()) {
      given_.emplace_back(flag->name, args[++i]);
    } else {
      Complain(Invalid(fmt::format("{} needs a value", name)));
    }
  }
}

const Flag* Flags::Find(std::string_view name) const {
  for (const FlagGroup& group : groups_) {
    if (const auto flag = std::ranges::find(group.flags, name, &Flag::name); flag != group.flags.end()) return &*flag;
  }
  return nullptr;
}

std::vector<std::string> Flags::All(std::string_view name) const {
  std::vector<std::string> values;
  for (const auto& [key, value] : given_) {
    if (key == name) values.push_back(value);
  }
  return values;
}

std::string Flags::Text(std::string_view name) const {
  const Flag* const flag = Find(name);
  return Has(name) ? All(name).back() : std::string(flag != nullptr ? flag->fallback : "");
}

std::vector<std::string> Flags::List(std::string_view name) const {
  std::vector<std::string> items = absl::StrSplit(Text(name), ',', absl::SkipWhitespace());
  for (std::string& item : items) item = std::string(internal::Trim(item));
  return items;
}

uint32_t Flags::ParseNumber(std::string_view name, const std::string& text, uint32_t least, uint32_t most) {
  uint32_t number = 0;
  if (absl::SimpleAtoi(text, &number) && number >= least && number <= most) return number;
  Complain(Invalid(fmt::format("--{} must be a whole number from {} to {}, not {}", name, least, most, Quote(text))));
  return least;
}

uint32_t Flags::Number(std::string_view name, uint32_t least, uint32_t most) {
  return ParseNumber(name, Text(name), least, most);
}

std::vector<uint32_t> Flags::Numbers(std::string_view name, uint32_t least, uint32_t most) {
  std::vector<uint32_t> numbers;
  for (const std::string& item : List(name)) numbers.push_back(ParseNumber(name, item, least, most));
  if (numbers.empty() && Has(name)) Complain(Invalid(fmt::format("--{} is empty", name)));
  return numbers;
}

Duration Flags::Time(std::string_view name, Duration least, Duration most) {
  const Result<Duration> time = ParseTime(Text(name), least, most);
  if (time.ok()) return *time;
  Complain(Invalid(fmt::format("--{} {}", name, time.status().message())));
  return least;
}

size_t Flags::Choice(std::string_view name, const std::vector<std::string>& words) {
  const auto word = std::ranges::find(words, internal::Fold(Text(name)));
  if (word != words.end()) return word - words.begin();
  Complain(Invalid(fmt::format("--{} must be one of {}, not {}", name, internal::Join(words), Quote(Text(name)))));
  return 0;
}

std::vector<Flags> Flags::SplitAt(std::string_view name, std::span<const Flag> members) {
  if (All(name).size() <= 1) return {*this};
  std::vector<Flags> parts;
  for (const auto& [key, value] : given_) {
    if (key == name) {
      parts.emplace_back(std::span<char*>(), groups_);
    } else if (std::ranges::count(members, key, &Flag::name) == 0) {
      continue;
    }
    if (parts.empty()) {
      Complain(Invalid(fmt::format("with several of --{}, write --{} after the one that it belongs to", name, key)));
    } else {
      parts.back().given_.emplace_back(key, value);
    }
  }
  return parts;
}

void Flags::Default(std::string_view name, std::string value) {
  if (!Has(name)) given_.emplace_back(name, std::move(value));
}

void Flags::Complain(Status status) {
  if (status_.ok()) status_ = std::move(status);
}

Result<Duration> ParseTime(const std::string& text, Duration least, Duration most) {
  const absl::Duration low = absl::FromChrono(least);
  const absl::Duration high = absl::FromChrono(most);
  absl::Duration time;
  if (absl::ParseDuration(internal::Fold(text), &time) && time >= low && time <= high) {
    return absl::ToChronoNanoseconds(time);
  }
  return Invalid(fmt::format("must be a time with a unit, such as 250ms, from {} to {}, not {}",
                             absl::FormatDuration(low), absl::FormatDuration(high), Quote(text)));
}

int RunCommand(const Command& command, std::span<char*> args) {
  Flags flags(args, command.groups);
  if (flags.wants_help()) {
    PrintHelp(command);
    return kSucceeded;
  }
  if (flags.operands().size() > command.most_operands) {
    flags.Complain(
        Invalid(fmt::format("unexpected argument {}; write: trpcctl {} {}",
                            Quote(flags.operands()[command.most_operands]), command.name, command.synopsis)));
  }
  const Result<ExitCode> code = flags.status().ok() ? command.run(flags) : flags.status();
  if (code.ok()) return *code;
  std::fflush(stdout);
  fmt::print(stderr, "trpcctl {}: {}\n", command.name, Printable(code.status().message()));
  if (!flags.status().ok()) fmt::print(stderr, "`trpcctl {} --help` lists the flags.\n", command.name);
  const StatusCode cause = code.status().code();
  return cause == StatusCode::kInvalidArgument || cause == StatusCode::kNotFound ? kBadInput : kCannotReach;
}

}  // namespace trpc::ctl
