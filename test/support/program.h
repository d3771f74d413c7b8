#pragma once

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "trpc/runtime/check.h"

namespace trpc {

// A child process whose standard output and error are read together. It is killed if it outlives this object.
class Program {
 public:
  explicit Program(std::vector<std::string> command) {
    std::vector<char*> argv(command.size() + 1);
    for (size_t i = 0; i < command.size(); ++i) argv[i] = command[i].data();
    std::array<int, 2> ends{};
    TRPC_CHECK(pipe2(ends.data(), O_CLOEXEC) == 0, "pipe2 failed");
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    TRPC_CHECK(posix_spawn(&pid_, argv[0], &actions, nullptr, argv.data(), environ) == 0, argv[0]);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    pipe_ = ends[0];
  }
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;
  ~Program() {
    if (pid_ != 0) {
      Signal(SIGKILL);
      Wait();
    }
    close(pipe_);
  }

  // Waits for a line with `text`, and returns the rest of that line. Empty if the output ends first.
  std::string WaitFor(std::string_view text) {
    do {
      const size_t start = output_.find(text);
      const size_t end = output_.find('\n', start);
      if (end != std::string::npos) return output_.substr(start + text.size(), end - start - text.size());
    } while (ReadMore());
    return "";
  }

  void Signal(int signal) const {
    if (pid_ != 0) kill(pid_, signal);
  }

  // The exit code, or minus the signal that ended it. Call it once.
  int Wait() {
    while (ReadMore()) {
    }
    int status = 0;
    waitpid(std::exchange(pid_, 0), &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
  }

  // What has been read so far.
  const std::string& output() const { return output_; }

 private:
  bool ReadMore() {
    std::array<char, 4096> bytes{};
    const ssize_t size = read(pipe_, bytes.data(), bytes.size());
    if (size > 0) output_.append(bytes.data(), size);
    return size > 0;
  }

  pid_t pid_ = 0;
  int pipe_ = -1;
  std::string output_;
};

}  // namespace trpc
