#include "trpc/ctl/report/output.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <fstream>

#include "trpc/ctl/text.h"
#include "trpc/internal/page/page.h"

namespace trpc::ctl {
namespace {

Status CannotWrite(const std::string& path, int error) {
  return Status::FromErrno(StatusCode::kInvalidArgument, fmt::format("--html: cannot write {}", Quote(path)), error);
}

Status CheckWritable(const Flags& flags, const std::string& path) {
  std::error_code error;
  for (const char* input : {"config", "data-file", "body-file", "proto"}) {
    for (const std::string& other : flags.All(input)) {
      if (std::filesystem::equivalent(path, other, error))
        return Invalid(fmt::format("--html would overwrite --{}", input));
    }
  }
  if (path.empty() || std::filesystem::is_directory(path, error)) return CannotWrite(path, EISDIR);
  const std::filesystem::path folder = std::filesystem::absolute(path, error).parent_path();
  if (access(std::filesystem::exists(path, error) ? path.c_str() : folder.c_str(), W_OK) == 0) return {};
  return CannotWrite(path, errno);
}

}  // namespace

Output::Output(Flags& flags) : json_(flags.Choice("format", {"table", "json"}) == 1), page_path_(flags.Text("html")) {
  if (flags.Has("html")) flags.Complain(CheckWritable(flags, page_path_));
}

Status Output::Write(std::string_view title, const Report& report) const {
  fmt::print("{}", json_ ? report.json.text() + "\n" : report.text);
  if (!has_page()) return {};
  std::ofstream file(page_path_);
  file << internal::RenderPage({.title = title, .style = kReportStyle, .script = kReportScript, .data = report.json});
  file.close();
  if (!file) return CannotWrite(page_path_, errno);
  if (!json_) fmt::print("\n# The report is in {}\n", Printable(page_path_));
  return {};
}

}  // namespace trpc::ctl
