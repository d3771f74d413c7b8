#include "trpc/ctl/bench_options.h"

#include <absl/strings/numbers.h>
#include <absl/strings/str_join.h>
#include <absl/time/time.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <google/protobuf/wrappers.pb.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <map>
#include <string_view>
#include <utility>

#include "trpc/codec/body.h"
#include "trpc/codec/tlv/protocol.h"
#include "trpc/plugins.h"
#include "trpc/runtime/internal/descriptor.h"
#include "trpc/runtime/net/address.h"

namespace trpc::internal {
namespace {

using namespace std::chrono_literals;

constexpr uint32_t kMaxBodySize = uint32_t{1} << 30;
constexpr uint32_t kMaxCallsInFlight = 10'000'000;
// At a fixed rate the limit is only there to bound memory, so by default it is wide.
constexpr uint32_t kCallsInFlightAtFixedRate = 100'000;

struct Flag {
  std::string_view name;
  std::string_view placeholder;
  std::string_view fallback;
  std::string_view help;
};

constexpr std::array kFlags = {
    Flag{"target", "ADDRESS", "", "host:port, [ipv6]:port or unix:PATH; required"},
    Flag{"protocol", "NAME", "trpc", "trpc, or tlv or ltv_little_endian for a server that echoes in order"},
    Flag{"method", "PATH", "/trpc.test.helloworld.Greeter/SayHello", "the method, or with TLV the message id [1]"},
    Flag{"payload", "BYTES", "10", "send a message whose field 1, or TLV payload, has this many bytes"},
    Flag{"body-file", "FILE", "", "send this serialized protobuf message instead"},
    Flag{"connections", "N", "100", "connections in all"},
    Flag{"in-flight", "N", "", "most unanswered calls per connection [1; with --rate, 100000 in all]"},
    Flag{"rate", "N", "0", "calls a second in all, timed from when each was due; 0 follows each reply with a call"},
    Flag{"duration", "TIME", "5s", "how long to start calls for"},
    Flag{"timeout", "TIME", "5s", "the limit for each call, and for connecting"},
    Flag{"threads", "N", "1", "threads to share the connections"},
    Flag{"spin", "TIME", "50us", "without --rate, how long a thread polls for replies before it sleeps"},
    Flag{"format", "FORMAT", "table", "table or json"},
};

template <typename... Args>
Status Invalid(fmt::format_string<Args...> message, Args&&... args) {
  return {StatusCode::kInvalidArgument, fmt::format(message, std::forward<Args>(args)...)};
}

// The flags' values. A reader that meets a bad one returns a harmless value, and the first complaint is kept.
class Values {
 public:
  explicit Values(std::span<char*> args) {
    for (size_t i = 0; i < args.size(); ++i) {
      const std::string_view argument = args[i];
      const std::string_view name = argument.substr(0, argument.find('='));
      if (!name.starts_with("--") || std::ranges::find(kFlags, name.substr(2), &Flag::name) == kFlags.end()) {
        Complain(Invalid("unknown flag \"{}\"", name));
      } else if (name.size() < argument.size()) {
        given_[name.substr(2)] = argument.substr(name.size() + 1);
      } else if (i + 1 < args.size()) {
        given_[name.substr(2)] = args[++i];
      } else {
        Complain(Invalid("{} needs a value", name));
      }
    }
  }

  bool Has(std::string_view name) const { return given_.contains(name); }

  std::string Text(std::string_view name) const {
    return std::string(Has(name) ? given_.at(name) : std::ranges::find(kFlags, name, &Flag::name)->fallback);
  }

  uint32_t Number(std::string_view name, uint32_t least, uint32_t most) {
    uint32_t number = 0;
    if (absl::SimpleAtoi(Text(name), &number) && number >= least && number <= most) return number;
    Complain(Invalid("--{} must be a whole number from {} to {}, not \"{}\"", name, least, most, Text(name)));
    return least;
  }

  Duration Time(std::string_view name, Duration least, Duration most) {
    const absl::Duration low = absl::FromChrono(least);
    const absl::Duration high = absl::FromChrono(most);
    absl::Duration time;
    if (absl::ParseDuration(Text(name), &time) && time >= low && time <= high) return absl::ToChronoNanoseconds(time);
    Complain(Invalid("--{} must be a time with a unit, such as 250ms, from {} to {}, not \"{}\"", name,
                     absl::FormatDuration(low), absl::FormatDuration(high), Text(name)));
    return least;
  }

  void Complain(Status status) {
    if (status_.ok()) status_ = std::move(status);
  }
  const Status& status() const { return status_; }

 private:
  std::map<std::string_view, std::string_view> given_;
  Status status_;
};

Status ReadFile(const std::string& path, Buffer& body) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  while (file.valid()) {
    const std::span<char> room = body.Reserve(1);
    const ssize_t size = read(file.get(), room.data(), room.size());
    if (size == 0) return {};
    if (size < 0) break;
    body.Commit(static_cast<size_t>(size));
    if (body.size() > kMaxBodySize) return Invalid("--body-file: {} is over {} bytes", path, kMaxBodySize);
  }
  const int error = errno;
  return Status::FromErrno(StatusCode::kInvalidArgument, "--body-file: " + path, error);
}

Status ChooseProtocol(const Values& values, BenchOptions& options) {
  const Plugins plugins;
  options.protocol = plugins.FindProtocol(values.Text("protocol"));
  if (options.protocol == nullptr) {
    return Invalid("--protocol must be one of {}, not \"{}\"", absl::StrJoin(plugins.protocol_names(), ", "),
                   values.Text("protocol"));
  }
  if (!options.protocol->exchanges_messages()) return {};
  const std::optional<uint32_t> id = values.Has("method") ? ParseTlvId(options.method) : 1;
  if (!id) return Invalid("with TLV, --method must be a 32-bit message id, not \"{}\"", options.method);
  options.method = std::to_string(*id);
  return {};
}

Status MakeBody(Values& values, const Protocol& protocol, Buffer& body) {
  if (values.Has("body-file")) {
    if (values.Has("payload")) return Invalid("give either --payload or --body-file");
    return ReadFile(values.Text("body-file"), body);
  }
  google::protobuf::BytesValue message;
  message.set_value(std::string(values.Number("payload", 0, kMaxBodySize), 'x'));
  if (!protocol.exchanges_messages()) return WriteBody(message, {}, body);
  body.Append(message.value());
  return {};
}

}  // namespace

Result<BenchOptions> ParseBenchOptions(std::span<char*> args) {
  Values values(args);
  BenchOptions options{.target = values.Text("target"),
                       .method = values.Text("method"),
                       .connections = values.Number("connections", 1, 1'000'000),
                       .in_flight = values.Has("in-flight") ? values.Number("in-flight", 1, 1'000'000) : 1,
                       .duration = values.Time("duration", 1ms, 1000h),
                       .timeout = values.Time("timeout", 1ms, 1h),
                       .rate = values.Number("rate", 0, 1'000'000'000),
                       .threads = values.Number("threads", 1, 1024),
                       .spin = values.Time("spin", 0s, 1s),
                       .json = values.Text("format") == "json"};
  if (options.rate != 0 && !values.Has("in-flight")) {
    options.in_flight = std::max(kCallsInFlightAtFixedRate / options.connections, 1U);
  }
  if (!values.Has("target")) values.Complain(Invalid("--target is required"));
  values.Complain(Address::CheckTarget(options.target).WithContext("--target"));
  if (!options.json && values.Text("format") != "table") {
    values.Complain(Invalid("--format must be table or json, not \"{}\"", values.Text("format")));
  }
  if (options.threads > options.connections) {
    values.Complain(
        Invalid("{} threads need at least as many connections, not {}", options.threads, options.connections));
  }
  if (uint64_t{options.connections} * options.in_flight > kMaxCallsInFlight) {
    values.Complain(Invalid("--connections times --in-flight must be at most {}", kMaxCallsInFlight));
  }
  values.Complain(ChooseProtocol(values, options));
  if (values.status().ok()) values.Complain(MakeBody(values, *options.protocol, options.body));
  if (!values.status().ok()) return values.status();
  return options;
}

std::string BenchUsage() {
  std::string usage =
      "Usage: trpcctl bench --target=ADDRESS [FLAGS]\n\n"
      "Loads a tRPC server, then prints its throughput, latency percentiles and errors.\n\n";
  for (const Flag& flag : kFlags) {
    usage += fmt::format("  {:<20}{}{}\n", fmt::format("--{}={}", flag.name, flag.placeholder), flag.help,
                         flag.fallback.empty() ? "" : fmt::format(" [{}]", flag.fallback));
  }
  return usage + "\nExits 0 if every call succeeded, 1 if not, 2 for bad flags and 3 if it cannot connect.\n";
}

}  // namespace trpc::internal
