// gRPC C++'s asynchronous server for Greeter and Streamer, on one thread: grpc_peer_server --port=PORT

#include <gflags/gflags.h>
#include <grpcpp/grpcpp.h>

#include <cstdint>
#include <cstdlib>
#include <memory>
#include <string>

#include "benchmarks/grpc_peer/steps.h"
#include "helloworld.grpc.pb.h"
#include "stream.grpc.pb.h"

DEFINE_uint32(port, 12345, "The port to listen on, on loopback.");

namespace grpc_peer {
namespace {

namespace hello = trpc::test::helloworld;
using hello::HelloReply;
using hello::HelloRequest;

// Each routine takes one call, and starts the routine that takes the next.
struct Handlers {
  Routine SayHello() {
    Step step;
    grpc::ServerContext context;
    HelloRequest request;
    grpc::ServerAsyncResponseWriter<HelloReply> call(&context);
    greeter.RequestSayHello(&context, &request, &call, queue.get(), queue.get(), &step);
    if (!co_await step) co_return;
    SayHello();
    HelloReply reply;
    reply.set_msg(request.msg());
    call.Finish(reply, grpc::Status::OK, &step);
    co_await step;
  }

  Routine Download() {
    Step step;
    grpc::ServerContext context;
    HelloRequest request;
    grpc::ServerAsyncWriter<HelloReply> call(&context);
    streamer.RequestDownload(&context, &request, &call, queue.get(), queue.get(), &step);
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
    streamer.RequestUpload(&context, &call, queue.get(), queue.get(), &step);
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
    streamer.RequestEcho(&context, &call, queue.get(), queue.get(), &step);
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

  hello::Greeter::AsyncService greeter;
  hello::Streamer::AsyncService streamer;
  std::unique_ptr<grpc::ServerCompletionQueue> queue;
};

}  // namespace
}  // namespace grpc_peer

int main(int argc, char** argv) {
  gflags::ParseCommandLineFlags(&argc, &argv, /*remove_flags=*/true);
  grpc_peer::Handlers handlers;
  grpc::ServerBuilder builder;
  builder.AddListeningPort("127.0.0.1:" + std::to_string(FLAGS_port), grpc::InsecureServerCredentials());
  builder.RegisterService(&handlers.greeter).RegisterService(&handlers.streamer);
  handlers.queue = builder.AddCompletionQueue();
  const std::unique_ptr<grpc::Server> server = builder.BuildAndStart();
  if (server == nullptr) return EXIT_FAILURE;
  // So that no call of a burst has to wait for a routine.
  for (int call = 0; call < 1000; ++call) handlers.SayHello();
  handlers.Download();
  handlers.Upload();
  handlers.Echo();
  grpc_peer::RunSteps(*handlers.queue);
}
