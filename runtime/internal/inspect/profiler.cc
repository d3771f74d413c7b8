#include "trpc/runtime/internal/inspect/profiler.h"

#include <absl/container/flat_hash_map.h>
#include <absl/strings/numbers.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <span>
#include <thread>
#include <utility>

#include "trpc/runtime/internal/inspect/cpu_time.h"
#include "trpc/runtime/internal/inspect/unwind.h"
#include "trpc/runtime/internal/last_error.h"
#include "trpc/runtime/internal/worker.h"

namespace trpc::internal {
namespace {

constexpr size_t kMostSamples = 20'000;
constexpr Duration kShortestPeriod = std::chrono::milliseconds(4);

struct Sample {
  pid_t thread;
  uint32_t periods;
  const char* label;
  size_t depth;
  std::array<void*, 96> frames;
};

}  // namespace

struct Profiler::Recording {
  using Samples = std::array<Sample, kMostSamples>;

  Status AddTimer(const std::filesystem::path& thread_folder);

  const TimePoint start = Clock::now();
  Duration period{};
  std::vector<timer_t> timers;
  absl::flat_hash_map<pid_t, std::string> thread_names;
  // Its pages are committed as samples come.
  const std::unique_ptr<Samples> samples = std::make_unique_for_overwrite<Samples>();
  std::atomic<size_t> taken = 0;
};

namespace {

// A signal handler belongs to the process. It counts itself in before it looks for the recording, so one that has been
// withdrawn is free once the count has been zero.
std::atomic<Profiler::Recording*> current = nullptr;
std::atomic<int> in_handler = 0;

// Not SIGPROF, which is left to the application's own profiler.
int SampleSignal() { return SIGRTMAX - 2; }

void TakeSample(int /*signal*/, siginfo_t* info, void* /*context*/) {
  const int saved_errno = errno;
  ++in_handler;
  Profiler::Recording* recording = current;
  if (const size_t index = recording != nullptr ? recording->taken++ : kMostSamples; index < kMostSamples) {
    Sample& sample = (*recording->samples)[index];
    Worker* worker = Worker::Current();
    sample.thread = gettid();
    // The kernel looks at these timers only when it ticks.
    sample.periods = 1 + info->si_overrun;
    sample.label = worker != nullptr ? worker->fibers().label() : nullptr;
    sample.depth = UnwindInterrupted(sample.frames);
  }
  --in_handler;
  errno = saved_errno;
}

}  // namespace

Status Profiler::Recording::AddTimer(const std::filesystem::path& thread_folder) {
  pid_t thread = 0;
  if (!absl::SimpleAtoi(thread_folder.filename().string(), &thread)) return {};
  std::ifstream name(thread_folder / "comm");
  std::getline(name, thread_names[thread]);
  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = SampleSignal();
  event._sigev_un._tid = thread;
  timer_t timer{};
  if (timer_create(CpuClockOf(thread), &event, &timer) != 0) {
    const int error = LastError();
    const bool has_ended = error == EINVAL;
    return has_ended ? Status() : Status::FromErrno(StatusCode::kResourceExhausted, "make a CPU timer", error);
  }
  timers.push_back(timer);
  constexpr std::chrono::seconds kSecond(1);
  const timespec every{.tv_sec = period / kSecond, .tv_nsec = period % kSecond / std::chrono::nanoseconds(1)};
  const itimerspec setting{.it_interval = every, .it_value = every};
  timer_settime(timer, 0, &setting, nullptr);
  return {};
}

Result<std::unique_ptr<Profiler>> Profiler::Start(Duration length) {
  std::unique_ptr<Profiler> profiler(new Profiler);
  Recording& recording = *profiler->recording_;
  std::error_code error;
  const std::vector<std::filesystem::path> threads(std::filesystem::directory_iterator("/proc/self/task", error), {});
  if (error) return Status::FromErrno(StatusCode::kUnavailable, "list the process's threads", error.value());
  const size_t at_once = std::min<size_t>(threads.size(), std::thread::hardware_concurrency());
  recording.period = std::max<Duration>(kShortestPeriod, length * at_once / kMostSamples);
  if (Recording* none = nullptr; !current.compare_exchange_strong(none, &recording)) {
    return Status(StatusCode::kFailedPrecondition, "another profile is being taken");
  }
  // The first walk sets the unwinder up, which a signal handler must not do.
  std::array<void*, 1> unused{};
  UnwindInterrupted(unused);
  // It stays installed, since a signal may still be on its way after the timers have gone.
  struct sigaction action{};
  action.sa_sigaction = TakeSample;
  action.sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK;
  sigaction(SampleSignal(), &action, nullptr);
  for (const std::filesystem::path& thread : threads) {
    if (Status status = recording.AddTimer(thread); !status.ok()) return status;
  }
  return profiler;
}

Profiler::Profiler() : recording_(std::make_unique<Recording>()) {}

Profiler::~Profiler() { Stop(); }

void Profiler::Stop() {
  for (timer_t timer : std::exchange(recording_->timers, {})) timer_delete(timer);
  if (Recording* own = recording_.get(); !current.compare_exchange_strong(own, nullptr)) return;
  while (in_handler != 0) std::this_thread::yield();
}

CpuProfile Profiler::Finish() {
  Stop();
  const size_t kept = std::min(recording_->taken.load(), kMostSamples);
  absl::flat_hash_map<std::pair<std::string, std::vector<void*>>, uint64_t> counts;
  for (const Sample& sample : std::span(*recording_->samples).first(kept)) {
    const std::string root = sample.label != nullptr ? sample.label : recording_->thread_names[sample.thread];
    counts[{root, std::vector(sample.frames.begin(), sample.frames.begin() + sample.depth)}] += sample.periods;
  }
  CpuProfile profile{.length = Clock::now() - recording_->start,
                     .period = recording_->period,
                     .lost = recording_->taken - kept,
                     .stacks = {}};
  for (const auto& [stack, samples] : counts) profile.stacks.push_back({stack.first, stack.second, samples});
  return profile;
}

}  // namespace trpc::internal
