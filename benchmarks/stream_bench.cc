// Loads any server of stream.proto, and prints how many messages a second have arrived.

#include <fmt/core.h>
#include <gflags/gflags.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "stream.trpc.pb.h"
#include "trpc/app.h"
#include "trpc/runtime/spawn.h"

DEFINE_string(target, "127.0.0.1:12345", "The server's address.");
DEFINE_string(protocol, "trpc", "trpc or grpc.");
DEFINE_string(mode, "download", "download, upload, echo (both at once) or ping (one message in flight on a stream).");
DEFINE_uint32(connections, 1, "How many connections to open.");
DEFINE_uint32(streams, 1, "How many streams to open on each.");
DEFINE_uint32(size, 16, "The bytes of text in a message.");
DEFINE_double(seconds, 3, "How long to run.");

namespace trpc::test::helloworld {
namespace {

// Each runs one stream until `end`, and gives the number of messages that are known to have arrived.
using Load = Result<uint64_t> (*)(const Streamer::Client& client, const HelloRequest& request, TimePoint end);

// Reading the clock costs a good part of what a message does.
bool GoesOn(uint64_t count, TimePoint end) { return count % 64 != 0 || Clock::now() < end; }

Status Wrong(const char* what) { return {StatusCode::kDataLoss, what}; }

template <typename Stream>
Status EndedEarly(const Stream& stream) {
  return stream.status().ok() ? Wrong("the stream ended early") : stream.status();
}

Result<uint64_t> Download(const Streamer::Client& client, const HelloRequest& request, TimePoint end) {
  const auto stream = client.Download(request);
  uint64_t count = 0;
  for (HelloReply reply; GoesOn(count, end); ++count) {
    if (!stream.Read(reply)) return EndedEarly(stream);
    if (reply.msg() != request.msg()) return Wrong("a reply differs from the request");
  }
  return count;
}

Result<uint64_t> Upload(const Streamer::Client& client, const HelloRequest& request, TimePoint end) {
  const auto stream = client.Upload();
  uint64_t count = 0;
  while (GoesOn(count, end) && stream.Write(request)) ++count;
  const Result<HelloReply> reply = stream.Finish();
  if (!reply.ok()) return reply.status();
  if (reply->msg() != std::to_string(count)) return Wrong("the server counted other than what was sent");
  return count;
}

Result<uint64_t> Echo(const Streamer::Client& client, const HelloRequest& request, TimePoint end) {
  const auto stream = client.Echo();
  Future<uint64_t> writer = Spawn([&] {
    uint64_t count = 0;
    while (GoesOn(count, end) && stream.Write(request)) ++count;
    stream.CloseWrites();
    return count;
  });
  uint64_t count = 0;
  for (HelloReply reply; stream.Read(reply);) count += reply.msg() == request.msg() ? 1 : 0;
  const uint64_t sent = std::move(writer).Get();
  if (Status status = stream.Finish(); !status.ok()) return status;
  if (count != sent) return Wrong("not every message came back");
  return count;
}

Result<uint64_t> Ping(const Streamer::Client& client, const HelloRequest& request, TimePoint end) {
  const auto stream = client.Echo();
  uint64_t count = 0;
  for (HelloReply reply; Clock::now() < end; ++count) {
    if (!stream.Write(request) || !stream.Read(reply)) return EndedEarly(stream);
    if (reply.msg() != request.msg()) return Wrong("a reply differs from the request");
  }
  return count;
}

Result<double> MeasureRate() {
  const std::map<std::string, Load> loads = {
      {"download", Download}, {"upload", Upload}, {"echo", Echo}, {"ping", Ping}};
  const auto load = loads.find(FLAGS_mode);
  if (load == loads.end()) return Status(StatusCode::kInvalidArgument, "--mode is download, upload, echo or ping");
  const auto app = App::Create({.log = {.min_level = LogLevel::kError}});
  if (!app.ok()) return app.status();
  std::vector<Streamer::Client> clients;
  for (uint32_t i = 0; i < FLAGS_connections; ++i) {
    Result<Streamer::Client> client = (*app)->Connect<Streamer>({.target = FLAGS_target, .protocol = FLAGS_protocol});
    if (!client.ok()) return client.status();
    clients.push_back(*std::move(client));
  }

  HelloRequest request;
  request.mutable_msg()->assign(FLAGS_size, 'x');
  using Seconds = std::chrono::duration<double>;
  const TimePoint start = Clock::now();
  const TimePoint end = start + std::chrono::duration_cast<Duration>(Seconds(FLAGS_seconds));
  std::vector<Future<Result<uint64_t>>> streams;
  for (const Streamer::Client& client : clients) {
    for (uint32_t i = 0; i < FLAGS_streams; ++i) {
      streams.push_back(Spawn(*(*app)->runtime(), [&] { return load->second(client, request, end); }));
    }
  }
  uint64_t total = 0;
  Status failure;
  for (Future<Result<uint64_t>>& stream : streams) {
    const Result<uint64_t> count = std::move(stream).Get();
    if (count.ok()) {
      total += *count;
    } else {
      failure = count.status();
    }
  }
  if (!failure.ok()) return failure;
  return static_cast<double>(total) / Seconds(Clock::now() - start).count();
}

}  // namespace
}  // namespace trpc::test::helloworld

int main(int argc, char** argv) {
  gflags::SetUsageMessage("loads a server of benchmarks/stream.proto");
  gflags::ParseCommandLineFlags(&argc, &argv, /*remove_flags=*/true);
  const trpc::Result<double> rate = trpc::test::helloworld::MeasureRate();
  if (!rate.ok()) {
    fmt::print(stderr, "{}\n", rate.status().ToString());
    return 1;
  }
  fmt::print("{:.0f} messages/s\n", *rate);
}
