#include "trpc/internal/admin/stack_views.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "trpc/runtime/internal/inspect/backtrace.h"
#include "trpc/runtime/internal/inspect/inspector.h"
#include "trpc/runtime/internal/inspect/profiler.h"
#include "trpc/runtime/sync/event.h"
#include "trpc/runtime/this_task.h"

namespace trpc::internal {
namespace {

// Other requests wait meanwhile, and an orchestrator gives /healthz about a second.
constexpr std::chrono::milliseconds kLongestWalk(250);
constexpr size_t kMostPlaces = 200;

// Every waiting task's stack begins with the same few functions that switch away from it.
std::span<const std::string_view> WithoutSwitch(std::span<const std::string_view> names) {
  const auto first =
      std::ranges::find_if(names, [](std::string_view name) { return !name.starts_with("trpc::internal::"); });
  return first == names.end() ? names : names.subspan(first - names.begin());
}

}  // namespace

Json NamedProfile::View() const {
  const auto row = [](const Stack& stack) {
    return Json::Object({{"frames", Json::Array(stack.frames)}, {"samples", stack.samples}});
  };
  return Json::Object({{"seconds", Seconds(length)},
                       {"seconds_per_sample", Seconds(period)},
                       {"lost_samples", lost},
                       {"stacks", Json::Array(stacks, row)}});
}

std::string NamedProfile::Folded() const {
  std::string text;
  for (const Stack& stack : stacks) {
    for (std::string frame : stack.frames) {
      std::ranges::replace_if(frame, [](char c) { return c == ';' || absl::ascii_iscntrl(c); }, '_');
      text += frame + ';';
    }
    text.back() = ' ';
    text += fmt::format("{}\n", stack.samples);
  }
  return text;
}

std::vector<std::string_view> StackViews::NamesOf(std::span<void* const> frames) {
  if (stopping_.stop_requested()) return {};
  std::vector<std::string_view> names = symbols_.NamesOf(frames);
  // Where every fiber's stack ends.
  if (!names.empty() && names.back() == "make_fcontext") names.pop_back();
  return names;
}

Json StackViews::Stacks() {
  std::vector<Json> stuck;
  std::vector<Json> waiting;
  size_t total = 0;
  for (const Runtime* runtime : subject_.runtimes) {
    const Inspector inspector(*runtime);
    for (const WorkerReport& worker : inspector.Workers()) {
      if (worker.stuck_for == Duration::zero() || stopping_.stop_requested()) continue;
      stuck.push_back(Json::Object({{"thread_model", runtime->options().name},
                                    {"worker", worker.name},
                                    {"running", worker.label},
                                    {"stuck_for", Seconds(worker.stuck_for)},
                                    {"frames", Json::Array(NamesOf(BacktraceOf(worker.thread_id)))}}));
      Yield();
    }
    size_t places = 0;
    for (const WaitingTasks& tasks : inspector.Waiting(kLongestWalk)) {
      total += tasks.count;
      if (++places > kMostPlaces) continue;
      waiting.push_back(Json::Object({{"thread_model", runtime->options().name},
                                      {"running", tasks.label},
                                      {"count", tasks.count},
                                      {"longest_wait", Seconds(tasks.longest)},
                                      {"trace_id", tasks.trace_id.ToString()},
                                      {"frames", Json::Array(WithoutSwitch(NamesOf(tasks.frames)))}}));
    }
    Yield();
  }
  return Json::Object({{"stuck", Json::Array(stuck)}, {"waiting_count", total}, {"waiting", Json::Array(waiting)}});
}

Result<NamedProfile> StackViews::Profile(Duration length) {
  const Result<std::unique_ptr<Profiler>> profiler = Profiler::Start(length);
  if (!profiler.ok()) return profiler.status();
  Event stopped;
  const std::stop_callback on_stop(stopping_, [&stopped] { stopped.Set(); });
  std::ignore = stopped.WaitUntil(After(length));
  const CpuProfile taken = (*profiler)->Finish();

  // Stacks that differ only in where they are within each function become one.
  std::map<std::vector<std::string_view>, uint64_t> counts;
  for (const CpuProfile::Stack& stack : taken.stacks) {
    std::vector<std::string_view> names = NamesOf(stack.frames);
    names.emplace_back(stack.root);
    std::ranges::reverse(names);
    counts[names] += stack.samples;
  }
  if (stopping_.stop_requested()) return Status(StatusCode::kUnavailable, "the server is stopping");
  NamedProfile profile{.length = taken.length, .period = taken.period, .lost = taken.lost, .stacks = {}};
  for (const auto& [names, samples] : counts) {
    profile.stacks.push_back({std::vector<std::string>(names.begin(), names.end()), samples});
  }
  return profile;
}

}  // namespace trpc::internal
