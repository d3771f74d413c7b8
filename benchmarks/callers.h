#pragma once

// What the programs that time a client share: their flags, their request and their report.

#include <fmt/core.h>
#include <gflags/gflags.h>

#include <chrono>
#include <fstream>
#include <span>
#include <string>

#include "helloworld.pb.h"
#include "nested.pb.h"
#include "trpc/ctl/load/histogram.h"
#include "trpc/runtime/check.h"

DEFINE_string(address, "127.0.0.1:12345", "The server's.");
DEFINE_string(protocol, "native", "trpc, grpc, http, or native for the framework's own.");
DEFINE_string(cert, "", "Uses TLS, and trusts this certificate.");
DEFINE_string(style, "blocking", "blocking, future, coroutine, thread, one-way, download, upload or echo.");
DEFINE_uint32(callers, 256, "How many calls or streams are in flight.");
DEFINE_uint32(payload, 10, "The bytes of text in a request.");
DEFINE_string(nested_file, "", "Calls NestedGreeter with this serialized Shelf instead.");
DEFINE_bool(gzip, false, "Whether to compress the messages.");
DEFINE_double(seconds, 1, "How long to measure, after a quarter of that to warm up.");

namespace trpc::test::helloworld {

// So many messages of a stream count as a call, since reading the clock costs a good part of what one message does.
inline constexpr int kMessagesToACall = 64;

inline HelloRequest FlatRequest() {
  HelloRequest request;
  request.mutable_msg()->assign(FLAGS_payload, 'x');
  return request;
}

inline Shelf NestedRequest() {
  Shelf request;
  std::ifstream file(FLAGS_nested_file);
  TRPC_CHECK(file && request.ParseFromIstream(&file), "--nested_file is not a Shelf");
  return request;
}

inline void CheckEcho(const HelloRequest& request, const HelloReply& reply) {
  TRPC_CHECK(reply.msg().size() == request.msg().size(), "the wrong reply came back");
}
inline void CheckEcho(const Shelf& request, const Shelf& reply) {
  TRPC_CHECK(reply.items_size() == request.items_size(), "the wrong reply came back");
}

// The latencies of one caller, who makes one call after another.
class Caller {
 public:
  // Call it between calls. False when the time is up.
  bool GoOn() {
    const TimePoint now = Clock::now();
    if (now >= start_ && now < end_ && last_ != TimePoint()) latencies_.Add(now - last_);
    last_ = now;
    return now < end_;
  }
  // The same between the messages of a stream.
  bool GoOnStreaming() { return messages_++ % kMessagesToACall != 0 || GoOn(); }

  // One line of JSON, with the same keys as `trpcctl bench`.
  static void Report(std::span<const Caller> callers) {
    ctl::LatencyHistogram all;
    for (const Caller& caller : callers) all.Merge(caller.latencies_);
    const auto micros = [&](double share) {
      return std::chrono::duration<double, std::micro>(all.Percentile(share)).count();
    };
    fmt::print(R"({{"calls_per_second": {:.1f}, "latency_us": {{"p50": {}, "p99": {}, "p999": {}}}}})"
               "\n",
               static_cast<double>(all.count()) / FLAGS_seconds, micros(0.5), micros(0.99), micros(0.999));
  }

 private:
  static Duration Length() {
    return std::chrono::duration_cast<Duration>(std::chrono::duration<double>(FLAGS_seconds));
  }

  TimePoint start_ = Clock::now() + Length() / 4;
  TimePoint end_ = start_ + Length();
  TimePoint last_{};
  uint64_t messages_ = 0;
  ctl::LatencyHistogram latencies_;
};

}  // namespace trpc::test::helloworld
