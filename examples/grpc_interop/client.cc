// The client of gRPC's interoperability tests (doc/interop-test-descriptions.md in gRPC's source):
//
//   grpc_interop_client --server_port=10000 --test_case=large_unary [--use_tls=true --use_test_ca=true --ca_file=FILE]

#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <gflags/gflags.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <map>
#include <source_location>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "grpc/testing/test.trpc.pb.h"
#include "trpc/app.h"

DEFINE_string(server_host, "localhost", "The host to connect to.");
DEFINE_uint32(server_port, 0, "The port to connect to.");
DEFINE_string(server_host_override, "", "The host to claim to be connecting to, with TLS.");
DEFINE_string(test_case, "large_unary", "The cases to run, separated by commas.");
DEFINE_bool(use_tls, false, "Whether to speak TLS.");
DEFINE_bool(use_test_ca, false, "Whether to trust --ca_file in place of the system's authorities.");
DEFINE_string(ca_file, "src/core/tsi/test_creds/ca.pem", "By default gRPC's own, seen from its source.");
DEFINE_uint32(soak_iterations, 10, "The number of calls in rpc_soak and channel_soak.");

namespace grpc::testing {
namespace {

using trpc::Compression;
using trpc::Status;
using trpc::StatusCode;

constexpr int kLargeRequest = 271'828;
constexpr int kLargeReply = 314'159;
constexpr std::array kRequestSizes = {27'182, 8, 1'828, 45'904};
constexpr std::array kReplySizes = {31'415, 9, 2'653, 58'979};

using Here = std::source_location;

void Expect(bool holds, std::string_view what, Here here = Here::current()) {
  if (!holds) throw std::runtime_error(fmt::format("line {}: expected {}", here.line(), what));
}

void ExpectCode(const Status& status, StatusCode code, Here here = Here::current()) {
  Expect(status.code() == code, fmt::format("{}, not {}", trpc::StatusCodeName(code), status.ToString()), here);
}

void ExpectOk(const Status& status, Here here = Here::current()) { ExpectCode(status, StatusCode::kOk, here); }

template <typename Reply>
void ExpectZeros(const Reply& reply, size_t size, Here here = Here::current()) {
  Expect(reply.payload().body() == std::string(size, '\0'), fmt::format("a payload of {} zeros", size), here);
}

void ExpectLargeReply(const trpc::Result<SimpleResponse>& reply, Here here = Here::current()) {
  ExpectOk(reply.status(), here);
  ExpectZeros(*reply, kLargeReply, here);
}

template <typename Reply = StreamingOutputCallResponse, typename Stream>
void ExpectNext(const Stream& stream, size_t size, Here here = Here::current()) {
  Reply reply;
  const bool read = stream.Read(reply);
  Expect(read, "another reply, not " + stream.status().ToString(), here);
  ExpectZeros(reply, size, here);
}

template <typename Stream>
void ExpectEnd(const Stream& stream, Here here = Here::current()) {
  stream.CloseWrites();
  StreamingOutputCallResponse reply;
  Expect(!stream.Read(reply), "no more replies", here);
  ExpectOk(stream.Finish(), here);
}

template <typename Request>
Request WithPayload(size_t size) {
  Request request;
  request.mutable_payload()->mutable_body()->assign(size, '\0');
  return request;
}

template <typename Request>
Request ExpectingCompression(Request request, bool compressed) {
  request.mutable_expect_compressed()->set_value(compressed);
  return request;
}

template <typename Request>
Request AskingForFailure(const std::string& message) {
  Request request;
  request.mutable_response_status()->set_code(static_cast<int>(StatusCode::kUnknown));
  request.mutable_response_status()->set_message(message);
  return request;
}

void ExpectFailure(const Status& status, std::string_view message, Here here = Here::current()) {
  ExpectCode(status, StatusCode::kUnknown, here);
  Expect(status.message() == message, fmt::format("the message that was sent, not {}", status.message()), here);
}

SimpleRequest LargeRequest() {
  auto request = WithPayload<SimpleRequest>(kLargeRequest);
  request.set_response_size(kLargeReply);
  return request;
}

StreamingOutputCallRequest Exchange(size_t request_size, int reply_size) {
  auto request = WithPayload<StreamingOutputCallRequest>(request_size);
  request.add_response_parameters()->set_size(reply_size);
  return request;
}

trpc::Stub Connect(trpc::App& app) {
  const bool is_ipv6 = FLAGS_server_host.find(':') != std::string::npos;
  trpc::ClientConfig config{
      .target = fmt::format("{}:{}", is_ipv6 ? "[" + FLAGS_server_host + "]" : FLAGS_server_host, FLAGS_server_port),
      .protocol = "grpc",
      .timeout = std::chrono::minutes(1)};
  if (FLAGS_use_tls) {
    config.ssl = {
        .enable = true, .ca_cert_path = FLAGS_use_test_ca ? FLAGS_ca_file : "", .sni_name = FLAGS_server_host_override};
  }
  trpc::Result<trpc::Stub> stub = app.OpenStub(std::move(config));
  ExpectOk(stub.status());
  return *std::move(stub);
}

class Cases {
 public:
  explicit Cases(trpc::App& app) : app_(app), stub_(Connect(app)), client_(stub_) {}

  void Run(const std::string& name) const {
    const std::map<std::string, std::function<void()>> cases = {
        {"empty_unary", [this] { ExpectOk(client_.EmptyCall({}).status()); }},
        {"large_unary", [this] { ExpectLargeReply(client_.UnaryCall(LargeRequest())); }},
        // Those without a probe are for servers that cannot see whether a message was compressed.
        {"client_compressed_unary", [this] { ClientCompressedUnary(/*probe=*/true); }},
        {"client_compressed_unary_noprobe", [this] { ClientCompressedUnary(/*probe=*/false); }},
        {"server_compressed_unary", [this] { ServerCompressedUnary(); }},
        {"client_streaming", [this] { ClientStreaming(); }},
        {"client_compressed_streaming", [this] { ClientCompressedStreaming(/*probe=*/true); }},
        {"client_compressed_streaming_noprobe", [this] { ClientCompressedStreaming(/*probe=*/false); }},
        {"server_streaming", [this] { ServerStreaming(); }},
        {"server_compressed_streaming", [this] { ServerCompressedStreaming(); }},
        {"ping_pong", [this] { PingPong(); }},
        {"empty_stream", [this] { ExpectEnd(client_.FullDuplexCall()); }},
        {"custom_metadata", [this] { CustomMetadata(); }},
        {"status_code_and_message", [this] { StatusCodeAndMessage(); }},
        {"special_status_message", [this] { SpecialStatusMessage(); }},
        {"unimplemented_method", [this] { ExpectUnimplemented(client_); }},
        {"unimplemented_service", [this] { ExpectUnimplemented(UnimplementedService::Client(stub_)); }},
        {"cancel_after_begin", [this] { CancelAfterBegin(); }},
        {"cancel_after_first_response", [this] { CancelAfterFirstResponse(); }},
        {"timeout_on_sleeping_server", [this] { TimeoutOnSleepingServer(); }},
        {"rpc_soak", [this] { Soak(/*reconnect=*/false); }},
        {"channel_soak", [this] { Soak(/*reconnect=*/true); }},
        // Not one of gRPC's.
        {"huge_messages", [this] { HugeMessages(); }},
    };
    const auto found = cases.find(name);
    if (found == cases.end()) {
      std::string names;
      for (const auto& known : cases) names += " " + known.first;
      throw std::runtime_error("no such case; there are:" + names);
    }
    found->second();
  }

 private:
  void ClientCompressedUnary(bool probe) const {
    const SimpleRequest compressed = ExpectingCompression(LargeRequest(), true);
    if (probe) ExpectCode(client_.UnaryCall(compressed).status(), StatusCode::kInvalidArgument);
    ExpectLargeReply(client_.UnaryCall(compressed, {.compression = Compression::kGzip}));
    ExpectLargeReply(client_.UnaryCall(ExpectingCompression(LargeRequest(), false)));
  }

  void ServerCompressedUnary() const {
    for (const bool compressed : {true, false}) {
      SimpleRequest request = LargeRequest();
      request.mutable_response_compressed()->set_value(compressed);
      ExpectLargeReply(client_.UnaryCall(request));
      // On the wire a unary call is a stream of one reply, and a stream tells how a message came.
      const auto stream = stub_.OpenReader<SimpleResponse>("/grpc.testing.TestService/UnaryCall", request);
      ExpectNext<SimpleResponse>(stream, kLargeReply);
      Expect((stream.read_compression() != Compression::kNone) == compressed, "the compression that was asked for");
      ExpectOk(stream.Finish());
    }
  }

  void ClientStreaming() const {
    const auto stream = client_.StreamingInputCall();
    for (const int size : kRequestSizes) stream.Write(WithPayload<StreamingInputCallRequest>(size));
    ExpectTotal(stream.Finish(), 74'922);
  }

  void ClientCompressedStreaming(bool probe) const {
    const auto compressed = ExpectingCompression(WithPayload<StreamingInputCallRequest>(27'182), true);
    if (probe) {
      const auto plain = client_.StreamingInputCall();
      plain.Write(compressed);
      ExpectCode(plain.Finish().status(), StatusCode::kInvalidArgument);
    }
    const auto stream = client_.StreamingInputCall({.compression = Compression::kGzip});
    stream.Write(compressed);
    stream.Write(ExpectingCompression(WithPayload<StreamingInputCallRequest>(45'904), false), {.compress = false});
    ExpectTotal(stream.Finish(), 73'086);
  }

  void ServerStreaming() const {
    StreamingOutputCallRequest request;
    for (const int size : kReplySizes) request.add_response_parameters()->set_size(size);
    const auto stream = client_.StreamingOutputCall(request);
    for (const int size : kReplySizes) ExpectNext(stream, size);
    ExpectEnd(stream);
  }

  void ServerCompressedStreaming() const {
    constexpr std::array<std::pair<int, bool>, 2> kReplies = {{{31'415, true}, {92'653, false}}};
    StreamingOutputCallRequest request;
    for (const auto& [size, compressed] : kReplies) {
      ResponseParameters& wanted = *request.add_response_parameters();
      wanted.set_size(size);
      wanted.mutable_compressed()->set_value(compressed);
    }
    const auto stream = client_.StreamingOutputCall(request);
    for (const auto& [size, compressed] : kReplies) {
      ExpectNext(stream, size);
      Expect((stream.read_compression() != Compression::kNone) == compressed, "the compression that was asked for");
    }
    ExpectEnd(stream);
  }

  void PingPong() const {
    const auto stream = client_.FullDuplexCall();
    for (size_t turn = 0; turn < kRequestSizes.size(); ++turn) {
      stream.Write(Exchange(kRequestSizes[turn], kReplySizes[turn]));
      ExpectNext(stream, kReplySizes[turn]);
    }
    ExpectEnd(stream);
  }

  void CustomMetadata() const {
    const trpc::Metadata::Entry initial = {"x-grpc-test-echo-initial", "test_initial_metadata_value"};
    const trpc::Metadata::Entry trailing = {"x-grpc-test-echo-trailing-bin", "\xab\xab\xab"};
    const auto expect_echoed = [&](const trpc::Metadata& metadata, const trpc::Metadata& trailers) {
      Expect(metadata.Find(initial.first) == initial.second, "the initial metadata");
      Expect(trailers.Find(trailing.first) == trailing.second, "the trailing metadata");
    };
    trpc::ReplyExtras extras;
    ExpectLargeReply(client_.UnaryCall(LargeRequest(), {.metadata = {initial, trailing}, .reply_extras = &extras}));
    expect_echoed(extras.metadata, extras.trailers);

    const auto stream = client_.FullDuplexCall({.metadata = {initial, trailing}});
    stream.Write(Exchange(kLargeRequest, kLargeReply));
    stream.CloseWrites();
    ExpectNext(stream, kLargeReply);
    ExpectEnd(stream);
    expect_echoed(stream.metadata(), stream.trailers());
  }

  void StatusCodeAndMessage() const {
    const std::string message = "test status message";
    ExpectFailure(client_.UnaryCall(AskingForFailure<SimpleRequest>(message)).status(), message);
    const auto stream = client_.FullDuplexCall();
    stream.Write(AskingForFailure<StreamingOutputCallRequest>(message));
    ExpectFailure(stream.Finish(), message);
  }

  void SpecialStatusMessage() const {
    const std::string message = "\t\ntest with whitespace\r\nand Unicode BMP \u263a and non-BMP \U0001f608\t\n";
    ExpectFailure(client_.UnaryCall(AskingForFailure<SimpleRequest>(message)).status(), message);
  }

  void CancelAfterBegin() const {
    const auto stream = client_.StreamingInputCall();
    stream.Cancel();
    ExpectCode(stream.Finish().status(), StatusCode::kCancelled);
  }

  void CancelAfterFirstResponse() const {
    const auto stream = client_.FullDuplexCall();
    stream.Write(Exchange(kRequestSizes[0], kReplySizes[0]));
    ExpectNext(stream, kReplySizes[0]);
    stream.Cancel();
    ExpectCode(stream.Finish(), StatusCode::kCancelled);
  }

  void TimeoutOnSleepingServer() const {
    const auto stream = client_.FullDuplexCall({.timeout = std::chrono::milliseconds(1)});
    stream.Write(WithPayload<StreamingOutputCallRequest>(kRequestSizes[0]));
    StreamingOutputCallResponse reply;
    Expect(!stream.Read(reply), "no reply");
    ExpectCode(stream.Finish(), StatusCode::kDeadlineExceeded);
  }

  void Soak(bool reconnect) const {
    for (uint32_t call = 0; call < FLAGS_soak_iterations; ++call) {
      ExpectLargeReply(TestService::Client(reconnect ? Connect(app_) : stub_).UnaryCall(LargeRequest()));
    }
  }

  // Far larger than any default window, and several at once.
  void HugeMessages() const {
    constexpr int kSize = 3'000'000;
    auto request = WithPayload<SimpleRequest>(kSize);
    request.set_response_size(kSize);
    std::vector<trpc::Future<trpc::Result<SimpleResponse>>> calls(4);
    for (auto& call : calls) call = client_.async().UnaryCall(request);
    const auto stream = client_.FullDuplexCall();
    for (auto& call : calls) {
      stream.Write(Exchange(kSize, kSize));
      ExpectNext(stream, kSize);
      const trpc::Result<SimpleResponse> reply = std::move(call).Get();
      ExpectOk(reply.status());
      ExpectZeros(*reply, kSize);
    }
    ExpectEnd(stream);
  }

  template <typename Client>
  static void ExpectUnimplemented(const Client& client) {
    ExpectCode(client.UnimplementedCall({}).status(), StatusCode::kUnimplemented);
  }

  static void ExpectTotal(const trpc::Result<StreamingInputCallResponse>& reply, int total) {
    ExpectOk(reply.status());
    Expect(reply->aggregated_payload_size() == total, fmt::format("a total of {} bytes", total));
  }

  trpc::App& app_;
  const trpc::Stub stub_;
  const TestService::Client client_;
};

bool Passes(const std::string& name) {
  try {
    const auto app = trpc::App::Create({.log = {.min_level = trpc::LogLevel::kWarning}});
    ExpectOk(app.status());
    Cases(**app).Run(name);
    fmt::print("{}: passed\n", name);
    return true;
  } catch (const std::runtime_error& error) {
    fmt::print(stderr, "{}: FAILED: {}\n", name, error.what());
    return false;
  }
}

}  // namespace
}  // namespace grpc::testing

int main(int argc, char** argv) {
  gflags::ParseCommandLineFlags(&argc, &argv, /*remove_flags=*/true);
  bool passed = true;
  for (const absl::string_view name : absl::StrSplit(FLAGS_test_case, ',')) {
    passed &= grpc::testing::Passes(std::string(name));
  }
  return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
