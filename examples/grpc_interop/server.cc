// The server of gRPC's interoperability tests (doc/interop-test-descriptions.md in gRPC's source):
//
//   grpc_interop_server --port=10000 [--use_tls=true --tls_cert_file=FILE --tls_key_file=FILE]

#include <fmt/core.h>
#include <gflags/gflags.h>
#include <pthread.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "grpc/testing/test.trpc.pb.h"
#include "trpc/app.h"
#include "trpc/runtime/this_task.h"

DEFINE_uint32(port, 0, "The port to listen on.");
DEFINE_validator(port, [](const char* /*name*/, uint32_t port) { return port <= UINT16_MAX; });
DEFINE_string(ip, "127.0.0.1", "The address to listen on.");
DEFINE_bool(use_tls, false, "Whether to speak TLS.");
DEFINE_string(tls_cert_file, "src/core/tsi/test_creds/server1.pem", "By default gRPC's own, seen from its source.");
DEFINE_string(tls_key_file, "src/core/tsi/test_creds/server1.key", "The certificate's key.");

namespace grpc::testing {
namespace {

using trpc::Compression;
using trpc::ServerContext;
using trpc::Status;
using trpc::StatusCode;

void EchoMetadata(ServerContext& context) {
  for (const auto [key, value] : context.metadata()) {
    if (key == "x-grpc-test-echo-initial") context.reply_metadata().Add(key, value);
    if (key == "x-grpc-test-echo-trailing-bin") context.reply_trailers().Add(key, value);
  }
}

Status RequestedStatus(const EchoStatus& wanted) {
  const bool known = wanted.code() >= 0 && wanted.code() <= static_cast<int>(StatusCode::kUnauthenticated);
  return {known ? static_cast<StatusCode>(wanted.code()) : StatusCode::kUnknown, wanted.message()};
}

Status CheckCompression(const BoolValue& expected, Compression compression) {
  if (!expected.value() || compression != Compression::kNone) return {};
  return {StatusCode::kInvalidArgument, "the request was expected to be compressed"};
}

Status Fill(Payload& payload, PayloadType type, int32_t size) {
  if (type != COMPRESSABLE) return {StatusCode::kInvalidArgument, "the payload's type is not known"};
  if (size < 0 || size > 10'000'000) return {StatusCode::kInvalidArgument, "a payload has 0 to 10,000,000 bytes"};
  payload.mutable_body()->assign(size, '\0');
  return {};
}

template <typename Writer>
Status Respond(ServerContext& context, const StreamingOutputCallRequest& request, const Writer& replies) {
  if (Status status = RequestedStatus(request.response_status()); !status.ok()) return status;
  context.set_reply_compression(Compression::kGzip);
  for (const ResponseParameters& wanted : request.response_parameters()) {
    StreamingOutputCallResponse reply;
    if (Status status = Fill(*reply.mutable_payload(), request.response_type(), wanted.size()); !status.ok()) {
      return status;
    }
    if (wanted.interval_us() > 0) trpc::SleepFor(std::chrono::microseconds(wanted.interval_us()));
    if (!replies.Write(reply, {.compress = wanted.compressed().value()})) return replies.status();
  }
  return {};
}

class InteropService final : public TestService::Service {
 public:
  using Duplex = trpc::ServerStream<StreamingOutputCallRequest, StreamingOutputCallResponse>;

  Status EmptyCall(ServerContext& context, const Empty& /*request*/, Empty& /*reply*/) override {
    EchoMetadata(context);
    return {};
  }

  Status UnaryCall(ServerContext& context, const SimpleRequest& request, SimpleResponse& reply) override {
    EchoMetadata(context);
    Status status = CheckCompression(request.expect_compressed(), context.format().compression);
    if (status.ok()) status = RequestedStatus(request.response_status());
    if (!status.ok()) return status;
    context.set_reply_compression(request.response_compressed().value() ? Compression::kGzip : Compression::kNone);
    return Fill(*reply.mutable_payload(), request.response_type(), request.response_size());
  }

  Status StreamingOutputCall(ServerContext& context, const StreamingOutputCallRequest& request,
                             trpc::ServerWriter<StreamingOutputCallResponse> replies) override {
    EchoMetadata(context);
    return Respond(context, request, replies);
  }

  Status StreamingInputCall(ServerContext& context, trpc::ServerReader<StreamingInputCallRequest> requests,
                            StreamingInputCallResponse& reply) override {
    EchoMetadata(context);
    size_t total = 0;
    for (StreamingInputCallRequest request; requests.Read(request); total += request.payload().body().size()) {
      Status status = CheckCompression(request.expect_compressed(), requests.read_compression());
      if (!status.ok()) return status;
    }
    reply.set_aggregated_payload_size(static_cast<int32_t>(total));
    return requests.status();
  }

  Status FullDuplexCall(ServerContext& context, Duplex stream) override {
    EchoMetadata(context);
    for (StreamingOutputCallRequest request; stream.Read(request);) {
      if (Status status = Respond(context, request, stream); !status.ok()) return status;
    }
    return stream.status();
  }

  Status HalfDuplexCall(ServerContext& context, Duplex stream) override {
    EchoMetadata(context);
    std::vector<StreamingOutputCallRequest> requests;
    for (StreamingOutputCallRequest request; stream.Read(request);) requests.push_back(std::move(request));
    for (const StreamingOutputCallRequest& request : requests) {
      if (Status status = Respond(context, request, stream); !status.ok()) return status;
    }
    return stream.status();
  }
};

Status ServeUntilSignalled() {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGINT);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);

  trpc::ServiceConfig entry{.protocol = "grpc", .ip = FLAGS_ip, .port = static_cast<uint16_t>(FLAGS_port)};
  if (FLAGS_use_tls) {
    entry.ssl = {.enable = true, .cert_path = FLAGS_tls_cert_file, .private_key_path = FLAGS_tls_key_file};
  }
  const auto app = trpc::App::Create({.server = {.services = {std::move(entry)}}});
  if (!app.ok()) return app.status();
  if (Status status = (*app)->Serve(std::make_unique<InteropService>()); !status.ok()) return status;
  if (Status status = (*app)->Start(); !status.ok()) return status;
  int signal = 0;
  sigwait(&signals, &signal);
  return (*app)->Stop();
}

}  // namespace
}  // namespace grpc::testing

int main(int argc, char** argv) {
  gflags::ParseCommandLineFlags(&argc, &argv, /*remove_flags=*/true);
  const trpc::Status status = grpc::testing::ServeUntilSignalled();
  if (!status.ok()) fmt::print(stderr, "grpc_interop_server: {}\n", status.message());
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
