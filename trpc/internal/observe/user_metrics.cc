#include "trpc/internal/observe/user_metrics.h"

#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <prometheus/check_names.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "trpc/config/internal/messages.h"
#include "trpc/internal/observe/clean_text.h"
#include "trpc/runtime/internal/thread_local.h"

namespace trpc {

using internal::UserSeries;

void Counter::Add(double amount) const {
  if (series_ != nullptr && amount > 0 && std::isfinite(amount))
    series_->tally.RowOf().AddReal(UserSeries::kSum, amount);
}

void Gauge::Set(double value) const {
  if (series_ != nullptr) series_->gauge.store(value, std::memory_order_relaxed);
}

void Gauge::Add(double amount) const {
  if (series_ != nullptr) series_->gauge.fetch_add(amount, std::memory_order_relaxed);
}

void Histogram::Observe(double value) const {
  if (series_ == nullptr || !std::isfinite(value)) return;
  const auto bucket = std::ranges::lower_bound(series_->bounds, value) - series_->bounds.begin();
  const internal::Tally::Row row = series_->tally.RowOf();
  row.AddReal(UserSeries::kSum, value);
  row.Add(UserSeries::kBuckets + static_cast<size_t>(bucket));
}

namespace internal {
namespace {

// Ends each value of a key. No clean text has it.
constexpr char kSeparator = '\xff';

Status CheckName(MetricKind kind, const std::string& name) {
  if (!prometheus::CheckMetricName(name) || name.find(':') != std::string::npos) {
    return Invalid(R"(the name must be letters, digits and "_", and start with neither a digit nor "__")");
  }
  if (name.starts_with("trpc_")) return Invalid("names that start with \"trpc_\" are the framework's");
  if (name.ends_with("_total") != (kind == MetricKind::kCounter)) {
    return Invalid("a counter's name ends in \"_total\", and no other does");
  }
  for (const std::string_view suffix : {"_bucket", "_count", "_sum"}) {
    if (name.ends_with(suffix)) return Invalid(fmt::format("\"{}\" is kept for the parts of histograms", suffix));
  }
  return {};
}

}  // namespace

UserFamily::UserFamily(MetricKind kind, MetricOptions options, std::vector<double> bounds)
    : kind_(kind),
      options_(std::move(options)),
      bounds_(std::move(bounds)),
      index_(options_.labels.empty() ? 0 : options_.max_series) {
  // Its only series is there from the start.
  if (options_.labels.empty()) Other();
}

UserSeries& UserFamily::Find(std::span<const std::string_view> values) {
  constexpr size_t kLongestValue = 128;
  if (values.empty() || values.size() != options_.labels.size()) return Other();
  // Nothing here waits, so the task stays on this thread.
  thread_local std::string key;
  key.clear();
  for (const std::string_view value : values) {
    AppendCleanText(key, value, kLongestValue);
    key.push_back(kSeparator);
  }
  // Read first: once it is set, the index has all that it ever will.
  const bool full = full_.load(std::memory_order_acquire);
  if (UserSeries* known = index_.Find(key)) return *known;
  const bool names_other = std::ranges::all_of(values, [](std::string_view value) { return value == kOtherLabel; });
  return full || names_other ? Other() : Add(key);
}

UserSeries& UserFamily::Add(std::string_view key) {
  std::unique_lock lock(mutex_);
  if (UserSeries* known = index_.Find(key)) return *known;
  if (full_) {
    lock.unlock();
    return Other();
  }
  UserSeries& series =
      series_.emplace_back(absl::StrSplit(absl::string_view(key.data(), key.size() - 1), kSeparator), bounds_);
  index_.Add(key, series);
  full_ = ++named_ == options_.max_series;
  return series;
}

UserSeries& UserFamily::Other() {
  if (UserSeries* other = other_.load(std::memory_order_acquire)) return *other;
  const std::lock_guard lock(mutex_);
  if (other_ == nullptr) {
    other_ = &series_.emplace_back(std::vector(options_.labels.size(), std::string(kOtherLabel)), bounds_);
  }
  return *other_;
}

std::vector<const UserSeries*> UserFamily::All() const {
  std::vector<const UserSeries*> all;
  const std::lock_guard lock(mutex_);
  all.reserve(series_.size());
  for (const UserSeries& series : series_) all.push_back(&series);
  return all;
}

// Out of line for the thread_local's sake.
TRPC_READS_THREAD_LOCAL UserSeries* FindSeries(UserFamily* family, std::span<const std::string_view> values) {
  return family != nullptr ? &family->Find(values) : nullptr;
}

Status CheckMetric(MetricKind kind, const MetricOptions& options) {
  constexpr size_t kMostSeries = 100'000;
  if (Status status = CheckName(kind, options.name); !status.ok()) return status;
  const std::string& help = options.help;
  if (Trim(help).empty() || help.find_first_of("\n\\") != std::string::npos || CleanText(help, help.size()) != help) {
    return Invalid("the help must be one line of UTF-8 text, without backslashes");
  }
  if (options.max_series == 0 || options.max_series > kMostSeries) {
    return Invalid(fmt::format("max_series must be from 1 to {}", kMostSeries));
  }
  for (const std::string& label : options.labels) {
    if (Status status = CheckLabelName(label); !status.ok()) return status;
    if (std::ranges::count(options.labels, label) > 1) return Invalid(fmt::format("{} is a label twice", Quote(label)));
  }
  return {};
}

Status CheckLabelName(const std::string& name) {
  if (name == "le" || name == "quantile") return Invalid(fmt::format("the label {} is Prometheus's own", Quote(name)));
  if (prometheus::CheckLabelName(name)) return {};
  return Invalid(fmt::format(R"(the label {} must be letters, digits and "_", and start with neither a digit nor "__")",
                             Quote(name)));
}

Status CheckBounds(std::span<const double> bounds) {
  constexpr size_t kMostBounds = 100;
  if (!bounds.empty() && bounds.size() <= kMostBounds &&
      std::ranges::all_of(bounds, [](double bound) { return std::isfinite(bound); }) &&
      std::ranges::adjacent_find(bounds, std::greater_equal()) == bounds.end()) {
    return {};
  }
  return Invalid(fmt::format("the bounds must be 1 to {} finite numbers, each above the one before", kMostBounds));
}

}  // namespace internal
}  // namespace trpc
