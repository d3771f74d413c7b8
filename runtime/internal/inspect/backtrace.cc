#include "trpc/runtime/internal/inspect/backtrace.h"

#include <fmt/core.h>
#include <link.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <fstream>
#include <iterator>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <thread>

#include "trpc/runtime/clock.h"
#include "trpc/runtime/internal/inspect/unwind.h"

namespace trpc::internal {
namespace {

constexpr size_t kMostFrames = 24;

// Written by the signal handler, which first takes the request, so that a late signal writes nothing.
struct Request {
  std::atomic<pid_t> wanted = 0;
  std::atomic<int> size = -1;
  std::array<void*, kMostFrames> frames{};
} request;

void OnSignal(int /*signal*/) {
  const int saved_errno = errno;
  if (pid_t self = gettid(); request.wanted.compare_exchange_strong(self, 0)) {
    request.size = static_cast<int>(UnwindInterrupted(request.frames));
  }
  errno = saved_errno;
}

std::vector<void*> AskThread(pid_t thread) {
  static std::mutex one_at_a_time;
  const std::lock_guard lock(one_at_a_time);
  UnwindInterrupted(request.frames);  // The first walk sets the unwinder up, which a signal handler must not do.
  const int signal = SIGRTMAX - 1;
  struct sigaction action{};
  action.sa_handler = OnSignal;
  action.sa_flags = SA_RESTART;
  sigaction(signal, &action, nullptr);
  request.size = -1;
  request.wanted = thread;
  tgkill(getpid(), thread, signal);
  for (const TimePoint limit = After(std::chrono::milliseconds(200)); request.size < 0;) {
    if (HasPassed(limit) && request.wanted.exchange(0) != 0) return {};
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  std::vector<void*> frames(request.frames.begin(), request.frames.begin() + request.size);
  return frames;
}

bool IsCode(void* address) {
  const auto holds = [](dl_phdr_info* object, size_t /*size*/, void* wanted) {
    for (const ElfW(Phdr) & segment : std::span(object->dlpi_phdr, object->dlpi_phnum)) {
      const uintptr_t offset = reinterpret_cast<uintptr_t>(wanted) - object->dlpi_addr - segment.p_vaddr;
      if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0 && offset < segment.p_memsz) return 1;
    }
    return 0;
  };
  return dl_iterate_phdr(holds, address) != 0;
}

// Every word near the top of the stack that points into code: the callers, and some left over from earlier calls.
std::vector<void*> ScanStack(void* stack_pointer, void* instruction) {
  std::array<void*, 1024> words{};
  const iovec to{static_cast<void*>(words.data()), sizeof words};
  const iovec from{stack_pointer, sizeof words};
  process_vm_readv(getpid(), &to, 1, &from, 1, 0);
  std::vector<void*> frames = {instruction};
  for (void* word : words) {
    if (frames.size() < kMostFrames && IsCode(word)) frames.push_back(word);
  }
  return frames;
}

}  // namespace

std::vector<void*> BacktraceOf(pid_t thread) {
  // "running", or a system call's number and six arguments, the stack pointer and the instruction pointer.
  std::ifstream file(fmt::format("/proc/self/task/{}/syscall", thread));
  const std::vector<std::string> fields{std::istream_iterator<std::string>(file), {}};
  if (fields.empty()) return {};
  // A signal would make sleep(), poll() and their like fail with EINTR. Locks and condition variables carry on.
  if (fields.size() < 3 || fields[0] == std::to_string(SYS_futex)) return AskThread(thread);
  const auto pointer = [](const std::string& text) {
    return reinterpret_cast<void*>(std::stoull(text, nullptr, 0));  // NOLINT(performance-no-int-to-ptr)
  };
  return ScanStack(pointer(fields[fields.size() - 2]), pointer(fields.back()));
}

}  // namespace trpc::internal
