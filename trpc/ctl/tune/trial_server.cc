#include "trpc/ctl/tune/trial_server.h"

#include <absl/strings/str_join.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <thread>
#include <utility>

#include "trpc/ctl/load/run.h"
#include "trpc/ctl/text.h"
#include "trpc/runtime/net/internal/socket.h"

namespace trpc::ctl {
namespace {

using internal::Descriptor;

Address Loopback(uint16_t port) { return *Address::FromIp("127.0.0.1", port); }

bool Accepts(const Address& address) {
  const Descriptor probe(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  return connect(probe.get(), address.data(), address.size()) == 0;
}

}  // namespace

TrialServer::~TrialServer() {
  supervisor_.reset();
  std::error_code ignored;
  if (!folder_.empty()) std::filesystem::remove_all(folder_, ignored);
}

uint16_t TrialServer::ReservePort() {
  const Descriptor& held = reservations_.emplace_back(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const Address any = Loopback(0);
  const int on = 1;
  // In this order, or the kernel could pick a port that another such socket holds.
  if (bind(held.get(), any.data(), any.size()) != 0) return 0;
  setsockopt(held.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  return internal::LocalAddress(held).port();
}

Status TrialServer::Start(const ServerFile& file, const Candidate& candidate, std::vector<std::string> command,
                          Duration patience) {
  // Only its owner can read it: the config has the values of its variables in it.
  std::error_code error;
  std::string folder = std::filesystem::temp_directory_path(error) / "trpcctl-tune-XXXXXX";
  if (error || mkdtemp(folder.data()) == nullptr) {
    return Status::FromErrno(StatusCode::kInternal, "make a temporary folder", error ? error.value() : errno);
  }
  folder_ = folder;
  address_ = Loopback(ReservePort());
  if (address_.port() == 0) return Status::FromErrno(StatusCode::kInternal, "find a free port", errno);
  const std::string config = folder_ + "/trial.yaml";
  output_ = Descriptor(open((folder_ + "/output").c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600));
  std::ofstream stream(config);
  stream << file.ForTrial(candidate, address_.port(), [this] { return ReservePort(); }, folder_) << std::flush;
  if (!stream || !output_.valid()) return Status::FromErrno(StatusCode::kInternal, "write in " + folder_, errno);
  stream.close();

  int replaced = 0;
  for (std::string& argument : command)
    replaced += absl::StrReplaceAll({{std::string(kConfigPlaceholder), config}}, &argument);
  if (replaced == 0) command.push_back("--config=" + config);
  if (Status status = supervisor_.emplace().Start(std::move(command), output_.get(), folder_); !status.ok())
    return status;

  for (const TimePoint deadline = After(patience); !Accepts(address_);) {
    if (Interrupted()) return {StatusCode::kCancelled, "interrupted"};
    if (!supervisor_->running()) return {StatusCode::kAborted, "the server ended before it listened: " + LastWords()};
    if (HasPassed(deadline)) {
      return {
          StatusCode::kDeadlineExceeded,
          fmt::format("the server did not listen where its config said within --start-timeout; does the command pass "
                      "on --config? {}",
                      LastWords())};
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return {};
}

std::string TrialServer::LastWords() const {
  constexpr off_t kMostBytes = 600;
  constexpr ptrdiff_t kMostLines = 3;
  struct stat facts{};
  fstat(output_.get(), &facts);
  std::string text(std::min(facts.st_size, kMostBytes), '\0');
  const ssize_t size = pread(output_.get(), text.data(), text.size(), std::max<off_t>(facts.st_size - kMostBytes, 0));
  text.resize(std::max<ssize_t>(size, 0));
  const std::vector<std::string> lines = absl::StrSplit(text, '\n', absl::SkipWhitespace());
  return absl::StrJoin(lines.end() - std::min(std::ssize(lines), kMostLines), lines.end(), " ");
}

}  // namespace trpc::ctl
