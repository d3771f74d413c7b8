// bench_client on gRPC C++, with the same flags and output. Callers that are not plain threads use its asynchronous
// API, which is its fastest.

#include <grpcpp/grpcpp.h>

#include <cstdint>
#include <cstdlib>
#include <map>
#include <memory>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "benchmarks/callers.h"
#include "benchmarks/grpc_peer/peer.h"
#include "benchmarks/grpc_peer/steps.h"
#include "helloworld.grpc.pb.h"
#include "nested.grpc.pb.h"
#include "stream.grpc.pb.h"

DEFINE_uint32(threads, 1, "How many completion queues to run.");

namespace grpc_peer {
namespace {

using namespace trpc::test::helloworld;  // NOLINT(google-build-using-namespace)

// The callers of one thread.
template <typename Generated, typename Request, typename Reply>
class Callers {
 public:
  Callers(const std::shared_ptr<grpc::Channel>& channel, Request request)
      : stub_(channel), streamer_(channel), request_(std::move(request)) {}

  // Starts every `stride`th of them, and returns when they have ended.
  void Run(std::span<Caller> callers, size_t stride) {
    if (FLAGS_style == "thread") {
      CallAndWait(callers.front());
      return;
    }
    const std::map<std::string, Routine (Callers::*)(Caller&)> streams = {
        {"download", &Callers::Download}, {"upload", &Callers::Upload}, {"echo", &Callers::Echo}};
    const auto style = streams.contains(FLAGS_style) ? streams.at(FLAGS_style) : &Callers::Call;
    for (size_t i = 0; i < callers.size(); i += stride, ++running_) (this->*style)(callers[i]);
    RunSteps(queue_);
  }

 private:
  void CallAndWait(Caller& caller) {
    while (caller.GoOn()) {
      grpc::ClientContext context;
      Reply reply;
      TRPC_CHECK(stub_.SayHello(&context, request_, &reply).ok(), "a call failed");
      CheckEcho(request_, reply);
    }
  }

  Routine Call(Caller& caller) {
    for (bool more = caller.GoOn(); more; more = caller.GoOn()) {
      Step step;
      grpc::ClientContext context;
      Reply reply;
      grpc::Status status;
      const auto call = stub_.AsyncSayHello(&context, request_, &queue_);
      call->Finish(&reply, &status, &step);
      co_await step;
      CheckEcho(request_, reply);
    }
    End();
  }

  Routine Download(Caller& caller) {
    Step step;
    grpc::ClientContext context;
    const auto call = streamer_.AsyncDownload(&context, message_, &queue_, &step);
    co_await step;
    for (HelloReply reply; caller.GoOnStreaming(); CheckEcho(message_, reply)) {
      call->Read(&reply, &step);
      const bool read = co_await step;
      TRPC_CHECK(read, "the stream ended early");
    }
    context.TryCancel();
    End();
  }

  Routine Upload(Caller& caller) {
    Step step;
    grpc::ClientContext context;
    HelloReply reply;
    const auto call = streamer_.AsyncUpload(&context, &reply, &queue_, &step);
    uint64_t sent = 0;
    for (; co_await step && caller.GoOnStreaming(); ++sent) call->Write(message_, Buffered(), &step);
    call->WritesDone(&step);
    co_await step;
    grpc::Status status;
    call->Finish(&status, &step);
    co_await step;
    TRPC_CHECK(reply.msg() == std::to_string(sent), "the server counted other than what was sent");
    End();
  }

  struct Duplex {
    grpc::ClientContext context;
    std::unique_ptr<grpc::ClientAsyncReaderWriter<HelloRequest, HelloReply>> call;
  };

  Routine Echo(Caller& caller) {
    Step step;
    const auto duplex = std::make_shared<Duplex>();
    duplex->call = streamer_.AsyncEcho(&duplex->context, &queue_, &step);
    co_await step;
    Feed(duplex);
    for (HelloReply reply; caller.GoOnStreaming(); CheckEcho(message_, reply)) {
      duplex->call->Read(&reply, &step);
      const bool read = co_await step;
      TRPC_CHECK(read, "the stream ended early");
    }
    duplex->context.TryCancel();
  }

  // Until the stream is cancelled, which ends its caller.
  Routine Feed(std::shared_ptr<Duplex> duplex) {
    Step step;
    for (bool ok = true; ok; ok = co_await step) duplex->call->Write(message_, Buffered(), &step);
    End();
  }

  void End() {
    if (--running_ == 0) queue_.Shutdown();
  }

  typename Generated::Stub stub_;
  Streamer::Stub streamer_;
  const Request request_;
  const HelloRequest message_ = FlatRequest();
  grpc::CompletionQueue queue_;
  size_t running_ = 0;
};

template <typename Generated, typename Reply, typename Request>
void TimeCallers(const Request& request) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  // Or it would keep a copy of what it sends.
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetMaxReceiveMessageSize(-1);
  if (FLAGS_gzip) arguments.SetCompressionAlgorithm(GRPC_COMPRESS_GZIP);
  const auto credentials =
      FLAGS_cert.empty() ? grpc::InsecureChannelCredentials() : grpc::SslCredentials({Contents(FLAGS_cert), {}, {}});
  const auto channel = grpc::CreateCustomChannel(FLAGS_address, credentials, arguments);

  std::vector<Caller> callers(FLAGS_callers);
  const size_t count = FLAGS_style == "thread" ? FLAGS_callers : std::min(FLAGS_threads, FLAGS_callers);
  std::vector<std::jthread> threads(count);
  for (size_t i = 0; i < count; ++i) {
    threads[i] = std::jthread(
        [&, i] { Callers<Generated, Request, Reply>(channel, request).Run(std::span(callers).subspan(i), count); });
  }
  threads.clear();
  Caller::Report(callers);
}

}  // namespace
}  // namespace grpc_peer

int main(int argc, char** argv) {
  namespace hello = trpc::test::helloworld;
  gflags::ParseCommandLineFlags(&argc, &argv, /*remove_flags=*/true);
  if (FLAGS_style == "one-way" || !grpc_peer::Speaks(FLAGS_protocol)) return grpc_peer::kCannot;
  if (FLAGS_nested_file.empty()) {
    grpc_peer::TimeCallers<hello::Greeter, hello::HelloReply>(hello::FlatRequest());
  } else {
    grpc_peer::TimeCallers<hello::NestedGreeter, hello::Shelf>(hello::NestedRequest());
  }
}
