#include "trpc/ctl/bench_report.h"

#include <absl/strings/escaping.h>
#include <absl/strings/str_join.h>
#include <fmt/format.h>

#include <array>
#include <string_view>
#include <vector>

namespace trpc::internal {
namespace {

// A server chooses its codes and messages, so both are bounded.
constexpr size_t kMaxErrorRows = 64;
constexpr size_t kMaxMessageSize = 200;

// Printable ASCII, whatever the bytes were.
std::string Printable(std::string_view text) { return absl::CHexEscape({text.data(), text.size()}); }
std::string JsonString(std::string_view text) { return fmt::format("{:?}", Printable(text)); }

double Seconds(Duration time) { return std::chrono::duration<double>(time).count(); }
double Microseconds(Duration time) { return std::chrono::duration<double, std::micro>(time).count(); }

std::string Readable(Duration time) {
  const double microseconds = Microseconds(time);
  if (microseconds < 1e3) return fmt::format("{:.1f} us", microseconds);
  if (microseconds < 1e6) return fmt::format("{:.2f} ms", microseconds / 1e3);
  return fmt::format("{:.2f} s", microseconds / 1e6);
}

struct Statistic {
  std::string_view heading;
  std::string_view key;
  Duration value;
};

std::array<Statistic, 6> Summarize(const LatencyHistogram& latencies) {
  return {{{"mean", "mean", latencies.mean()},
           {"p50", "p50", latencies.Percentile(0.5)},
           {"p90", "p90", latencies.Percentile(0.9)},
           {"p99", "p99", latencies.Percentile(0.99)},
           {"p99.9", "p999", latencies.Percentile(0.999)},
           {"max", "max", latencies.max()}}};
}

}  // namespace

void BenchReport::AddErrors(const Status& status, uint64_t count) {
  AddErrors({status.code(), status.wire_code(), status.app_code()}, status.message(), count);
}

void BenchReport::AddErrors(ErrorCodes codes, std::string_view message, uint64_t count) {
  if (count == 0) return;
  if (errors.size() >= kMaxErrorRows && !errors.contains(codes)) codes = {.code = codes.code};
  Errors& row = errors[codes];
  if (row.count == 0) row.first_message = message.substr(0, kMaxMessageSize);
  row.count += count;
  failed += count;
}

void BenchReport::Merge(const BenchReport& other) {
  latencies.Merge(other.latencies);
  for (const auto& [codes, row] : other.errors) AddErrors(codes, row.first_message, row.count);
  connections_lost += other.connections_lost;
  elapsed = std::max(elapsed, other.elapsed);
}

double BenchReport::Throughput() const {
  return elapsed > Duration() ? static_cast<double>(latencies.count()) / Seconds(elapsed) : 0;
}

std::string BenchReport::ToTable(const BenchOptions& options) const {
  std::string table = fmt::format("target       {} {}\n", Printable(options.target), Printable(options.method));
  table += fmt::format("load         {}, connections {}, body {} bytes\n",
                       options.rate == 0 ? fmt::format("{} in flight per connection", options.in_flight)
                                         : fmt::format("{} calls/s", options.rate),
                       options.connections, options.body.size());
  table += fmt::format("calls        {} succeeded and {} failed in {}\n", latencies.count(), failed, Readable(elapsed));
  table += fmt::format("throughput   {:.0f} calls/s\n", Throughput());
  if (connections_lost != 0) table += fmt::format("lost         {} of the connections\n", connections_lost);
  if (latencies.count() != 0) {
    std::string values = "       ";
    table += "\nlatency";
    for (const Statistic& statistic : Summarize(latencies)) {
      table += fmt::format("{:>11}", statistic.heading);
      values += fmt::format("{:>11}", Readable(statistic.value));
    }
    table += "\n" + values + "\n";
  }
  constexpr std::string_view kRow = "{:>10}  {:<19} {:>5} {:>9}  {}\n";
  if (!errors.empty()) table += "\n" + fmt::format(kRow, "errors", "code", "ret", "func_ret", "first message");
  for (const auto& [codes, row] : errors) {
    table += fmt::format(kRow, row.count, StatusCodeName(codes.code), codes.wire_code, codes.app_code,
                         Printable(row.first_message));
  }
  return table;
}

std::string BenchReport::ToJson(const BenchOptions& options) const {
  std::vector<std::string> statistics;
  for (const Statistic& statistic : Summarize(latencies)) {
    statistics.push_back(latencies.count() == 0
                             ? fmt::format(R"("{}":null)", statistic.key)
                             : fmt::format(R"("{}":{:.1f})", statistic.key, Microseconds(statistic.value)));
  }
  std::vector<std::string> rows;
  rows.reserve(errors.size());
  for (const auto& [codes, row] : errors) {
    rows.push_back(fmt::format(R"({{"code":"{}","ret":{},"func_ret":{},"count":{},"first_message":{}}})",
                               StatusCodeName(codes.code), codes.wire_code, codes.app_code, row.count,
                               JsonString(row.first_message)));
  }
  return fmt::format(
      R"({{"target":{},"method":{},"connections":{},"in_flight":{},"rate":{},"body_bytes":{},"seconds":{:.3f},)"
      R"("succeeded":{},"failed":{},"connections_lost":{},"calls_per_second":{:.1f},"latency_us":{{{}}},"errors":[{}]}})"
      "\n",
      JsonString(options.target), JsonString(options.method), options.connections, options.in_flight, options.rate,
      options.body.size(), Seconds(elapsed), latencies.count(), failed, connections_lost, Throughput(),
      absl::StrJoin(statistics, ","), absl::StrJoin(rows, ","));
}

}  // namespace trpc::internal
