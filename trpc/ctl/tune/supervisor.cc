#include "trpc/ctl/tune/supervisor.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <system_error>
#include <utility>

namespace trpc::ctl {
namespace {

constexpr int kGraceMilliseconds = 3000;

void MaskSignals(int how) {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(how, &all, nullptr);
}

[[noreturn]] void Execute(std::vector<std::string>& command) {
  setpgid(0, 0);
  // In case the supervisor is itself killed.
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  MaskSignals(SIG_UNBLOCK);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  std::vector<char*> argv(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) argv[i] = command[i].data();
  execvp(argv[0], argv.data());
  fmt::print(stderr, "cannot run {}: {}\n", command[0], std::generic_category().message(errno));
  _exit(127);
}

// As a subreaper, this process inherits the children of each one that it kills.
void KillDescendants() {
  do {
    std::ifstream children("/proc/thread-self/children");
    for (pid_t child = 0; children >> child;) kill(child, SIGKILL);
  } while (wait(nullptr) > 0);
}

// The lifeline is its standard input.
void Supervise(std::vector<std::string>& command) {
  prctl(PR_SET_CHILD_SUBREAPER, 1);
  const pid_t pid = fork();
  if (pid == 0) Execute(command);
  if (pid < 0) return;
  setpgid(pid, pid);
  std::array<pollfd, 2> watched = {
      {{.fd = static_cast<int>(syscall(SYS_pidfd_open, pid, 0)), .events = POLLIN, .revents = 0},
       {.fd = STDIN_FILENO, .events = POLLIN, .revents = 0}}};
  poll(watched.data(), watched.size(), -1);
  kill(-pid, SIGTERM);
  poll(watched.data(), 1, kGraceMilliseconds);
  // The group's id is still its leader's, which has not been reaped.
  kill(-pid, SIGKILL);
  kill(pid, SIGKILL);
  int status = 0;
  waitpid(pid, &status, 0);
  KillDescendants();
  const std::string ending = WIFEXITED(status) ? fmt::format("(exit status {})\n", WEXITSTATUS(status))
                                               : fmt::format("(signal {})\n", WTERMSIG(status));
  std::fputs(ending.c_str(), stderr);
}

}  // namespace

Supervisor::~Supervisor() {
  lifeline_ = {};
  while (pid_ != 0 && waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

Status Supervisor::Start(std::vector<std::string> command, int output, const std::string& folder) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return Status::FromErrno(StatusCode::kInternal, "pipe2", errno);
  const internal::Descriptor far_end(ends[0]);
  lifeline_ = internal::Descriptor(ends[1]);
  const pid_t pid = fork();
  if (pid < 0) return Status::FromErrno(StatusCode::kInternal, "fork", errno);
  if (pid > 0) {
    pid_ = pid;
    return {};
  }
  // What is meant for trpcctl, such as Ctrl-C, must leave this process to tidy up.
  MaskSignals(SIG_BLOCK);
  setsid();
  lifeline_ = {};
  dup2(far_end.get(), STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  Supervise(command);
  std::error_code ignored;
  std::filesystem::remove_all(folder, ignored);
  _exit(0);
}

bool Supervisor::running() {
  if (pid_ != 0 && waitpid(pid_, nullptr, WNOHANG) != 0) pid_ = 0;
  return pid_ != 0;
}

}  // namespace trpc::ctl
