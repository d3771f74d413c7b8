#pragma once

#include <array>
#include <string>
#include <string_view>
#include <utility>

#include "trpc/ctl/flags.h"
#include "trpc/internal/page/json.h"

namespace trpc::ctl {

using internal::Json;

inline constexpr std::array kOutputFlags = {
    Flag{"format", "FORMAT", "table", "table or json"},
    Flag{"html", "FILE", "", "also write a report with plots, which needs no other file"},
};

// The same findings twice. The page is drawn from the JSON.
struct Report {
  std::string text;
  Json json;
};

// Where the flags send a report.
class Output {
 public:
  // Faults become complaints in `flags`. A file that cannot be written is one, so that no run is made in vain.
  explicit Output(Flags& flags);

  bool has_page() const { return !page_path_.empty(); }
  Status Write(std::string_view title, const Report& report) const;

 private:
  bool json_;
  std::string page_path_;
};

// In page_script.cc.
extern const std::string_view kReportStyle;
extern const std::string_view kReportScript;

}  // namespace trpc::ctl
