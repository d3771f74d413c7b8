#include "trpc/generator/comments.h"

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>

#include <algorithm>

namespace trpc::generator {
namespace {

// These reorder the text that an editor shows, and GCC warns of them.
std::string SpellOutDirectionMarks(const std::string& text) {
  // NOLINTBEGIN(misc-misleading-bidirectional)
  return absl::StrReplaceAll(text, {{"\xE2\x80\xAA", "<U+202A>"},
                                    {"\xE2\x80\xAB", "<U+202B>"},
                                    {"\xE2\x80\xAC", "<U+202C>"},
                                    {"\xE2\x80\xAD", "<U+202D>"},
                                    {"\xE2\x80\xAE", "<U+202E>"},
                                    {"\xE2\x81\xA6", "<U+2066>"},
                                    {"\xE2\x81\xA7", "<U+2067>"},
                                    {"\xE2\x81\xA8", "<U+2068>"},
                                    {"\xE2\x81\xA9", "<U+2069>"}});
  // NOLINTEND(misc-misleading-bidirectional)
}

}  // namespace

std::string Comment(std::string_view text, std::string_view indent) {
  std::string shown = SpellOutDirectionMarks(std::string(text));
  absl::StripTrailingAsciiWhitespace(&shown);
  if (shown.empty()) return {};

  std::string comment;
  for (const auto piece : absl::StrSplit(shown, '\n')) {
    std::string line(piece);
    // A compiler takes a lone carriage return for the end of the line.
    std::ranges::replace_if(line, absl::ascii_iscntrl, ' ');
    absl::StripTrailingAsciiWhitespace(&line);
    // A final backslash, or its trigraph, would make the next line part of the comment.
    if (line.ends_with('\\') || line.ends_with("?\?/")) line += " //";
    comment.append(indent).append("//").append(line).append("\n");
  }
  return comment;
}

}  // namespace trpc::generator
