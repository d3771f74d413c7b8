// stream_bench on gRPC C++'s asynchronous client, with the same flags and output.

#include <fmt/core.h>
#include <gflags/gflags.h>
#include <grpcpp/grpcpp.h>

#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "benchmarks/grpc_peer/steps.h"
#include "stream.grpc.pb.h"

DEFINE_string(target, "127.0.0.1:12345", "The server's address.");
DEFINE_string(mode, "download", "download, upload, echo (both at once) or ping (one message in flight on a stream).");
DEFINE_uint32(connections, 1, "How many connections to open.");
DEFINE_uint32(streams, 1, "How many streams to open on each.");
DEFINE_uint32(size, 16, "The bytes of text in a message.");
DEFINE_double(seconds, 3, "How long to run.");

namespace grpc_peer {
namespace {

using trpc::test::helloworld::HelloReply;
using trpc::test::helloworld::HelloRequest;
using Stub = trpc::test::helloworld::Streamer::Stub;
using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

// Each routine runs one stream, and reports the number of messages that are known to have arrived.
class Load {
 public:
  Load() { request_.mutable_msg()->assign(FLAGS_size, 'x'); }

  Routine Download(Stub& stub) {
    Step step;
    grpc::ClientContext context;
    const auto call = stub.AsyncDownload(&context, request_, &queue_, &step);
    uint64_t count = 0;
    bool ok = co_await step;
    for (HelloReply reply; ok && GoesOn(count); ++count) {
      call->Read(&reply, &step);
      ok = co_await step && reply.msg() == request_.msg();
    }
    context.TryCancel();
    Report(ok, count);
  }

  Routine Upload(Stub& stub) {
    Step step;
    grpc::ClientContext context;
    HelloReply reply;
    const auto call = stub.AsyncUpload(&context, &reply, &queue_, &step);
    uint64_t count = 0;
    for (; co_await step && GoesOn(count); ++count) call->Write(request_, Buffered(), &step);
    call->WritesDone(&step);
    co_await step;
    grpc::Status status;
    call->Finish(&status, &step);
    co_await step;
    Report(status.ok() && reply.msg() == std::to_string(count), count);
  }

  Routine Echo(Stub& stub) {
    Step step;
    const auto duplex = std::make_shared<Duplex>();
    duplex->call = stub.AsyncEcho(&duplex->context, &queue_, &step);
    if (co_await step) Feed(duplex);
    uint64_t count = 0;
    HelloReply reply;
    for (duplex->call->Read(&reply, &step); co_await step; duplex->call->Read(&reply, &step)) {
      count += reply.msg() == request_.msg() ? 1 : 0;
    }
    Report(count > 0 && count == duplex->sent, count);
  }

  Routine Ping(Stub& stub) {
    Step step;
    grpc::ClientContext context;
    const auto call = stub.AsyncEcho(&context, &queue_, &step);
    uint64_t count = 0;
    bool ok = co_await step;
    for (HelloReply reply; ok && Clock::now() < end_; ++count) {
      call->Write(request_, &step);
      co_await step;
      call->Read(&reply, &step);
      ok = co_await step && reply.msg() == request_.msg();
    }
    context.TryCancel();
    Report(ok, count);
  }

  // Once all streams have been started. Returns the exit code.
  int Finish() {
    RunSteps(queue_);
    if (failed_) {
      std::fputs("a stream failed, or its messages were wrong\n", stderr);
      return EXIT_FAILURE;
    }
    fmt::print("{:.0f} messages/s\n", static_cast<double>(total_) / Seconds(Clock::now() - start_).count());
    return EXIT_SUCCESS;
  }

 private:
  struct Duplex {
    grpc::ClientContext context;
    std::unique_ptr<grpc::ClientAsyncReaderWriter<HelloRequest, HelloReply>> call;
    uint64_t sent = 0;
  };

  Routine Feed(std::shared_ptr<Duplex> duplex) {
    Step step;
    for (bool ok = true; ok && GoesOn(duplex->sent); ++duplex->sent) {
      duplex->call->Write(request_, Buffered(), &step);
      ok = co_await step;
    }
    duplex->call->WritesDone(&step);
    co_await step;
  }

  bool GoesOn(uint64_t count) const { return count % 64 != 0 || Clock::now() < end_; }

  void Report(bool ok, uint64_t count) {
    failed_ |= !ok;
    total_ += count;
    if (--running_ == 0) queue_.Shutdown();
  }

  const Clock::time_point start_ = Clock::now();
  const Clock::time_point end_ = start_ + std::chrono::duration_cast<Clock::duration>(Seconds(FLAGS_seconds));
  HelloRequest request_;
  grpc::CompletionQueue queue_;
  uint32_t running_ = FLAGS_connections * FLAGS_streams;
  uint64_t total_ = 0;
  bool failed_ = false;
};

int MeasureRate() {
  const std::map<std::string, Routine (Load::*)(Stub&)> modes = {
      {"download", &Load::Download}, {"upload", &Load::Upload}, {"echo", &Load::Echo}, {"ping", &Load::Ping}};
  const auto mode = modes.find(FLAGS_mode);
  if (mode == modes.end() || FLAGS_connections * FLAGS_streams == 0) {
    std::fputs("--mode is download, upload, echo or ping, and there is at least one stream\n", stderr);
    return EXIT_FAILURE;
  }
  grpc::ChannelArguments arguments;
  // Or the channels would share one connection.
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Or it would keep a copy of what it sends.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  std::vector<std::unique_ptr<Stub>> stubs(FLAGS_connections);
  Load load;
  for (std::unique_ptr<Stub>& stub : stubs) {
    stub =
        std::make_unique<Stub>(grpc::CreateCustomChannel(FLAGS_target, grpc::InsecureChannelCredentials(), arguments));
    for (uint32_t stream = 0; stream < FLAGS_streams; ++stream) (load.*mode->second)(*stub);
  }
  return load.Finish();
}

}  // namespace
}  // namespace grpc_peer

int main(int argc, char** argv) {
  gflags::ParseCommandLineFlags(&argc, &argv, /*remove_flags=*/true);
  return grpc_peer::MeasureRate();
}
