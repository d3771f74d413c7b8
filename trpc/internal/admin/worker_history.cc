#include "trpc/internal/admin/worker_history.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace trpc::internal {

void WorkerHistory::Sample() {
  // The clock that the workers time their sleeps on.
  const TimePoint now = CoarseNow();
  const double seconds = Seconds(now - std::exchange(sampled_at_, now));
  const Inspector inspector(runtime_);
  const std::vector<WorkerReport> before = std::exchange(sampled_, inspector.Workers());
  rates_.resize(sampled_.size());
  if (before.empty() || seconds <= 0) return;
  Point point{.time = now, .queued = inspector.QueuedInGroups()};
  const auto share = [seconds](Duration time) { return std::clamp(Seconds(time) / seconds, 0.0, 1.0); };
  for (size_t index = 0; index < sampled_.size(); ++index) {
    const WorkerReport& worker = sampled_[index];
    const Rates rates{.load = 1 - share(worker.time_asleep - before[index].time_asleep),
                      .cpu = share(worker.cpu_time - before[index].cpu_time),
                      .tasks = static_cast<double>(worker.tasks - before[index].tasks) / seconds,
                      .steals = static_cast<double>(worker.stolen - before[index].stolen) / seconds};
    rates_[index] = rates;
    point.mean_load += rates.load / static_cast<double>(sampled_.size());
    point.highest_load = std::max(point.highest_load, rates.load);
    point.steals += rates.steals;
    point.queued += worker.queued;
  }
  points_.push_back(point);
  if (points_.size() > kKeptPoints) points_.pop_front();
}

Json WorkerHistory::View() const {
  const Inspector inspector(runtime_);
  const std::vector<WorkerReport> workers = inspector.Workers();
  const auto row = [&](const WorkerReport& worker) {
    const Rates& rates = rates_[&worker - workers.data()];
    return Json::Object({{"name", worker.name},
                         {"thread_id", worker.thread_id},
                         {"runs_handlers", worker.runs_handlers},
                         {"asleep", worker.asleep},
                         {"running", worker.label},
                         {"stuck_for", Seconds(worker.stuck_for)},
                         {"queued", worker.queued},
                         {"load", rates.load},
                         {"cpu", rates.cpu},
                         {"tasks", worker.tasks},
                         {"tasks_per_second", rates.tasks},
                         {"steals", worker.stolen},
                         {"steals_per_second", rates.steals}});
  };
  const auto column = [this](auto Point::* value) { return Json::Array(points_, std::mem_fn(value)); };
  const auto age = [this](const Point& point) { return Seconds(sampled_at_ - point.time); };
  return Json::Object({{"name", runtime_.options().name},
                       {"queued_in_groups", inspector.QueuedInGroups()},
                       {"workers", Json::Array(workers, row)},
                       {"history", Json::Object({{"age", Json::Array(points_, age)},
                                                 {"mean_load", column(&Point::mean_load)},
                                                 {"highest_load", column(&Point::highest_load)},
                                                 {"queued", column(&Point::queued)},
                                                 {"steals_per_second", column(&Point::steals)}})}});
}

}  // namespace trpc::internal
