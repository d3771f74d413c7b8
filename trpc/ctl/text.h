#pragma once

// Text for a terminal.

#include <string>
#include <string_view>
#include <vector>

#include "trpc/runtime/clock.h"

namespace trpc::ctl {

// On one line, with an escape for each control character and each byte that is not UTF-8.
std::string Printable(std::string_view text);
// The same for each line.
std::string PrintableLines(std::string_view text);

inline double Seconds(Duration time) { return std::chrono::duration<double>(time).count(); }
inline double Microseconds(Duration time) { return std::chrono::duration<double, std::micro>(time).count(); }
// Such as "1.25 ms".
std::string Readable(Duration time);
// Rounded, as in "12,345".
std::string Grouped(double number);

// Pads the cells into columns. `alignment` has '<' or '>' for each.
std::string Columns(std::string_view alignment, const std::vector<std::vector<std::string>>& rows);

// Printable, in lines of at most 100 columns that each begin with `prefix`.
std::string Paragraph(std::string_view text, std::string_view prefix = "");

// Rewrites the last line of standard error, if that is a terminal. Empty text clears it.
void ShowProgress(std::string_view text);

}  // namespace trpc::ctl
