#include "trpc/ctl/text.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

namespace trpc::ctl {

std::string Printable(std::string_view text) {
  const std::string quoted = fmt::format("{:?}", text);
  return absl::StrReplaceAll(quoted.substr(1, quoted.size() - 2), {{"\\\"", "\""}, {"\\\\", "\\"}});
}

std::string PrintableLines(std::string_view text) {
  std::vector<std::string> lines =
      absl::StrSplit(absl::StrReplaceAll(std::string(text), {{"\r\n", "\n"}, {"\t", "  "}}), '\n');
  for (std::string& line : lines) line = Printable(line);
  return absl::StrJoin(lines, "\n");
}

std::string Readable(Duration time) {
  const double microseconds = Microseconds(time);
  if (microseconds < 1e3) return fmt::format("{:.1f} us", microseconds);
  if (microseconds < 1e6) return fmt::format("{:.2f} ms", microseconds / 1e3);
  return fmt::format("{:.2f} s", microseconds / 1e6);
}

std::string Grouped(double number) {
  std::string digits = fmt::format("{:.0f}", number);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

std::string Columns(std::string_view alignment, const std::vector<std::vector<std::string>>& rows) {
  std::vector<size_t> widths(alignment.size());
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], Printable(row[i]).size());
  }
  std::string text;
  for (const auto& row : rows) {
    for (size_t i = 0; i < row.size(); ++i) {
      const std::string cell = Printable(row[i]);
      text +=
          alignment[i] == '<' ? fmt::format("{:<{}}   ", cell, widths[i]) : fmt::format("{:>{}}   ", cell, widths[i]);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string Paragraph(std::string_view text, std::string_view prefix) {
  constexpr size_t kWidth = 100;
  std::vector<std::string> lines;
  for (const std::string& word : std::vector<std::string>(absl::StrSplit(Printable(text), ' '))) {
    if (lines.empty() || lines.back().size() + word.size() >= kWidth) {
      lines.push_back(fmt::format("{}{}", prefix, word));
    } else {
      lines.back() += " " + word;
    }
  }
  return absl::StrJoin(lines, "\n") + "\n";
}

void ShowProgress(std::string_view text) {
  if (isatty(STDERR_FILENO) != 0) fmt::print(stderr, "\r{}\x1b[K", text);
}

}  // namespace trpc::ctl
