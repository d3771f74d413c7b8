// bench_server on gRPC C++'s asynchronous API, with one completion queue for each thread.

#include <gflags/gflags.h>
#include <grpcpp/grpcpp.h>

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "benchmarks/grpc_peer/peer.h"
#include "benchmarks/grpc_peer/steps.h"
#include "helloworld.grpc.pb.h"
#include "nested.grpc.pb.h"
#include "stream.grpc.pb.h"

DEFINE_string(address, "127.0.0.1:12345", "Where to listen.");
DEFINE_string(protocol, "native", "grpc or native.");
DEFINE_uint32(threads, 1, "How many completion queues to run.");
DEFINE_string(service, "Greeter", "The one that will be called: Greeter, NestedGreeter or Streamer.");
DEFINE_string(backend, "", "For a proxy, which this cannot be: a tRPC server of Greeter.");
DEFINE_uint32(fan_out, 0, "How many calls to the backend each call makes.");
DEFINE_string(cert, "", "Uses TLS, with this certificate.");
DEFINE_string(key, "", "The certificate's private key.");
DEFINE_bool(gzip, false, "Whether to compress the replies.");

namespace grpc_peer {
namespace {

namespace hello = trpc::test::helloworld;
using hello::HelloReply;
using hello::HelloRequest;

struct Services {
  hello::Greeter::AsyncService greeter;
  hello::NestedGreeter::AsyncService nested;
  hello::Streamer::AsyncService streamer;
};

void Answer(const HelloRequest& request, HelloReply& reply) { reply.set_msg(request.msg()); }
void Answer(const hello::Shelf& request, hello::Shelf& reply) { reply = request; }

// Each routine takes one call, and starts the routine that takes the next.
struct Handlers {
  void Run() {
    // So that no call of a burst has to wait for a routine.
    for (int call = 0; call < 1000; ++call) {
      if (FLAGS_service == "Greeter") SayHello<HelloRequest, HelloReply>(services.greeter);
      if (FLAGS_service == "NestedGreeter") SayHello<hello::Shelf, hello::Shelf>(services.nested);
    }
    Download();
    Upload();
    Echo();
    RunSteps(*queue);
  }

  template <typename Request, typename Reply, typename Service>
  Routine SayHello(Service& service) {
    Step step;
    grpc::ServerContext context;
    Request request;
    grpc::ServerAsyncResponseWriter<Reply> call(&context);
    service.RequestSayHello(&context, &request, &call, queue.get(), queue.get(), &step);
    if (!co_await step) co_return;
    SayHello<Request, Reply>(service);
    Reply reply;
    Answer(request, reply);
    call.Finish(reply, grpc::Status::OK, &step);
    co_await step;
  }

  Routine Download() {
    Step step;
    grpc::ServerContext context;
    HelloRequest request;
    grpc::ServerAsyncWriter<HelloReply> call(&context);
    services.streamer.RequestDownload(&context, &request, &call, queue.get(), queue.get(), &step);
    if (!co_await step) co_return;
    Download();
    HelloReply reply;
    reply.set_msg(request.msg());
    // A buffered write does not send the headers that it waits for.
    call.SendInitialMetadata(&step);
    while (co_await step) call.Write(reply, Buffered(), &step);
    call.Finish(grpc::Status::OK, &step);
    co_await step;
  }

  Routine Upload() {
    Step step;
    grpc::ServerContext context;
    grpc::ServerAsyncReader<HelloReply, HelloRequest> call(&context);
    services.streamer.RequestUpload(&context, &call, queue.get(), queue.get(), &step);
    if (!co_await step) co_return;
    Upload();
    uint64_t count = 0;
    HelloRequest request;
    for (call.Read(&request, &step); co_await step; call.Read(&request, &step)) ++count;
    HelloReply reply;
    reply.set_msg(std::to_string(count));
    call.Finish(reply, grpc::Status::OK, &step);
    co_await step;
  }

  // Unbuffered, since the client may wait for each reply.
  Routine Echo() {
    Step step;
    grpc::ServerContext context;
    grpc::ServerAsyncReaderWriter<HelloReply, HelloRequest> call(&context);
    services.streamer.RequestEcho(&context, &call, queue.get(), queue.get(), &step);
    if (!co_await step) co_return;
    Echo();
    HelloRequest request;
    HelloReply reply;
    for (call.Read(&request, &step); co_await step; call.Read(&request, &step)) {
      reply.set_msg(request.msg());
      call.Write(reply, &step);
      if (!co_await step) break;
    }
    call.Finish(grpc::Status::OK, &step);
    co_await step;
  }

  Services& services;
  std::unique_ptr<grpc::ServerCompletionQueue> queue;
};

std::shared_ptr<grpc::ServerCredentials> Credentials() {
  if (FLAGS_cert.empty()) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options;
  options.pem_key_cert_pairs.push_back({Contents(FLAGS_key), Contents(FLAGS_cert)});
  return grpc::SslServerCredentials(options);
}

int Serve() {
  Services services;
  grpc::ServerBuilder builder;
  builder.AddListeningPort(FLAGS_address, Credentials()).SetMaxReceiveMessageSize(-1);
  builder.RegisterService(&services.greeter).RegisterService(&services.nested).RegisterService(&services.streamer);
  if (FLAGS_gzip) builder.SetDefaultCompressionAlgorithm(GRPC_COMPRESS_GZIP);
  std::vector<Handlers> handlers;
  while (handlers.size() < FLAGS_threads) handlers.push_back({services, builder.AddCompletionQueue()});
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (server == nullptr) return EXIT_FAILURE;
  std::vector<std::jthread> threads;
  threads.reserve(handlers.size());
  for (Handlers& of_thread : handlers) threads.emplace_back([&] { of_thread.Run(); });
  return EXIT_SUCCESS;
}

}  // namespace
}  // namespace grpc_peer

int main(int argc, char** argv) {
  gflags::ParseCommandLineFlags(&argc, &argv, /*remove_flags=*/true);
  return grpc_peer::Speaks(FLAGS_protocol) && FLAGS_fan_out == 0 ? grpc_peer::Serve() : grpc_peer::kCannot;
}
