// Streams against peers that say exactly what a test gives them, and against whole programs.

#include <absl/strings/escaping.h>
#include <gmock/gmock.h>
#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>
#include <linux/tcp.h>
#include <netinet/in.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <csignal>
#include <fstream>
#include <iterator>
#include <map>
#include <optional>
#include <sstream>

#include "test/support/program.h"
#include "test/trpc/config/folder.h"
#include "test/trpc/stream/fixture.h"
#include "trpc/codec/grpc/protocol.h"
#include "trpc/runtime/sync/event.h"

namespace trpc::test {
namespace {

using namespace std::chrono_literals;
using enum StatusCode;
using Kind = Frame::Kind;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class StreamWireTest : public RpcTest {
 protected:
  static StreamPair Start(Script script = {}, ServiceConfig entry = {}) {
    return StartStreams(GetParam(), "trpc", std::make_shared<ScriptedStreams>(std::move(script)), std::move(entry));
  }
  static void Open(RawPeer& peer, uint32_t id, std::string_view method = kEchoStream) {
    peer.Queue({.kind = Kind::kOpen, .shape = CallShape::kBidiStream, .id = id, .method = method}, {});
  }
  // Skips the frames before it.
  static Frame Await(RawPeer& peer, Kind kind) {
    for (std::optional<Frame> frame; (frame = peer.Receive());) {
      if (frame->kind == kind) return *std::move(frame);
    }
    ADD_FAILURE() << "the frame did not come";
    return {};
  }
};
TRPC_ON_EVERY_MODEL(StreamWireTest);

TEST_P(StreamWireTest, ResetWithCodeZeroOrALostConnectionIsNeverSuccess) {
  std::array<Outcome, 3> outcomes;
  const StreamPair pair = Start({.echo = [&](ServerContext&, const EchoStream& stream) {
    HelloRequest request;
    EXPECT_TRUE(stream.Read(request) && stream.Write(Reply("here")));
    Outcome& outcome = outcomes.at(std::stoi(request.msg()));
    EXPECT_FALSE(stream.Read(request));
    return outcome.Set(stream.status());
  }});
  for (size_t way = 0; way < outcomes.size(); ++way) {
    RawPeer caller(*pair.server->address());
    Open(caller, 1);
    caller.Queue({.kind = Kind::kData, .id = 1}, Body(std::to_string(way)));
    ASSERT_TRUE(caller.Flush());
    Await(caller, Kind::kData);
    if (way == 0) caller.Queue({.kind = Kind::kReset, .id = 1}, {});
    ASSERT_TRUE(caller.Flush());
    if (way == 1) caller.EndOutput();
    if (way == 2) caller.Reset();
    EXPECT_TRUE(Is(outcomes.at(way).Await(), kCancelled)) << way;
  }

  RawServer server;
  server.Listen();
  const auto client = ConnectTo<Streamer>(*pair.caller, server.address());
  const auto reset = client.Echo();
  const auto unary = client.Echo();
  const auto lost = client.Echo();
  RawPeer peer = server.Accept();
  peer.Queue({.kind = Kind::kReset, .id = Await(peer, Kind::kOpen).id}, {});
  peer.Queue({.id = Await(peer, Kind::kOpen).id}, {});
  const uint32_t id = Await(peer, Kind::kOpen).id;
  peer.Queue({.kind = Kind::kOpen, .id = id}, {});
  peer.Queue({.kind = Kind::kData, .id = id}, Body("last"));
  ASSERT_TRUE(peer.Flush());
  peer.EndOutput();
  EXPECT_TRUE(Is(reset.Finish(), kCancelled, "reset"));
  EXPECT_TRUE(Is(unary.Finish(), kInternal, "as a unary call"));
  EXPECT_THAT(ReadAll(lost), ElementsAre("last"));
  EXPECT_TRUE(Is(lost.status(), kUnavailable, "closed"));
}

TEST_P(StreamWireTest, WriterThatIgnoresTheWindowLosesOnlyThatStream) {
  Event reset;
  const StreamPair pair = Start({.upload = [&](ServerContext&, const ServerReader<HelloRequest>&, HelloReply&) {
    reset.Wait();
    return Status();
  }});
  RawPeer peer(*pair.server->address());
  Open(peer, 1, "/trpc.test.helloworld.Streamer/Upload");
  for (int i = 0; i < 20; ++i) peer.Queue({.kind = Kind::kData, .id = 1}, Body(std::string(100'000, 'x')));
  EXPECT_TRUE(peer.Flush());
  EXPECT_TRUE(Is(Await(peer, Kind::kReset).status, kResourceExhausted, "stream_max_window_size"));
  reset.Set();
  EXPECT_TRUE(peer.Send(kSayHello, Body("alive")));
  EXPECT_EQ(Await(peer, Kind::kUnary).body, Body("alive"));
}

TEST_P(StreamWireTest, FramesOutOfPlaceAreRefusedOrDropped) {
  const StreamPair pair = Start();
  EXPECT_TRUE(Is(pair.stub.Open(kSayHello, CallShape::kBidiStream).Finish(), kUnimplemented, "not a streaming"));
  EXPECT_TRUE(Is(pair.stub.CallRaw(kEchoStream, {}).status(), kUnimplemented, "is a streaming"));

  RawPeer peer(*pair.server->address());
  for (const Kind kind : {Kind::kData, Kind::kWindow, Kind::kClose, Kind::kReset})
    peer.Queue({.kind = kind, .id = 1}, {});
  Open(peer, 1);
  ASSERT_TRUE(peer.Flush());
  EXPECT_TRUE(IsOk(Await(peer, Kind::kOpen).status));
  Open(peer, 1);
  for (int i = 0; i < 4; ++i) peer.Queue({.kind = Kind::kWindow, .id = 1, .window = UINT32_MAX}, {});
  peer.Queue({.kind = Kind::kData, .id = 1}, Body("before"));
  peer.Queue({.kind = Kind::kClose, .id = 1}, {});
  peer.Queue({.kind = Kind::kData, .id = 1}, Body("after"));
  ASSERT_TRUE(peer.Flush());
  peer.EndOutput();
  EXPECT_TRUE(Is(Await(peer, Kind::kOpen).status, kInvalidArgument, "in use"));
  EXPECT_EQ(Await(peer, Kind::kData).body, Body("before"));
  const std::optional<Frame> last = peer.Receive();
  EXPECT_TRUE(last && last->kind == Kind::kClose && last->status.ok());
}

TEST(StreamWire, SmallWritesLeaveInFewSegments) {
  const StreamPair pair = StartStreams(
      ModelKind::kMerge, "trpc",
      std::make_shared<ScriptedStreams>(
          Script{.download = [](ServerContext&, const HelloRequest&, const ServerWriter<HelloReply>& replies) {
            for (int i = 0; i < 1000; ++i) EXPECT_TRUE(replies.Write(Reply("small")));
            return Status();
          }}));
  const Address address = *pair.server->address();
  internal::Descriptor descriptor(socket(address.family(), SOCK_STREAM | SOCK_CLOEXEC, 0));
  const int socket = descriptor.get();
  ASSERT_EQ(connect(socket, address.data(), address.size()), 0);
  RawPeer peer(std::move(descriptor), TrpcProtocol().NewClientCodec({}));
  peer.Queue({.kind = Kind::kOpen, .id = 1, .method = kDownload}, {});
  peer.Queue({.kind = Kind::kData, .id = 1}, {});
  ASSERT_TRUE(peer.Flush());
  int frames = 0;
  for (std::optional<Frame> frame; (frame = peer.Receive()) && frame->kind != Kind::kClose;) ++frames;
  EXPECT_EQ(frames, 1001);
  tcp_info info{};
  socklen_t size = sizeof info;
  ASSERT_EQ(getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size), 0);
  EXPECT_LT(info.tcpi_data_segs_in, 20);
}

TEST(StreamWire, EmptyMessagesToAGrpcReaderThatHasStoppedAreBounded) {
  Outcome outcome;
  const StreamPair pair = StartStreams(
      ModelKind::kFiberV1, "grpc",
      std::make_shared<ScriptedStreams>(
          Script{.download = [&](ServerContext&, const HelloRequest&, const ServerWriter<HelloReply>& replies) {
            const HelloReply empty;
            for (int i = 0; i < 2'000'000 && replies.Write(empty, {.timeout = 100ms}); ++i) {
            }
            return outcome.Set(replies.status());
          }}));
  RawPeer peer(*pair.server->address(), GrpcProtocol());
  peer.Queue({.kind = Kind::kOpen, .shape = CallShape::kServerStream, .id = 1, .method = kDownload}, {});
  peer.Queue({.kind = Kind::kData, .id = 1}, {});
  ASSERT_TRUE(peer.Flush());
  EXPECT_TRUE(Is(outcome.Await(), kDeadlineExceeded, "write's timeout"));
}

// Traffic between tRPC-Cpp's own client and server. Each of our ends is given the other's bytes.
class StreamCaptureTest : public StreamWireTest {
 protected:
  struct Step {
    bool from_client = false;
    std::string bytes{};
    // As decoded.
    std::string method{};
    Frame frame{};
  };
  using Capture = std::vector<Step>;

  void SetUp() override {
    std::ifstream file(TRPC_CAPTURES);
    if (!file) GTEST_SKIP() << "needs the captures in " << TRPC_CAPTURES;
    google::protobuf::ListValue list;
    ASSERT_TRUE(
        google::protobuf::util::JsonStringToMessage(std::string(std::istreambuf_iterator<char>(file), {}), &list).ok());
    for (const auto& entry : list.values()) {
      const auto& fields = entry.struct_value().fields();
      const std::string& name = fields.at("name").string_value();
      if (name.starts_with("stream_")) captures_[name] = Load(fields.at("frames").list_value());
    }
    ASSERT_EQ(captures_.size(), 7);
  }

  static Capture Load(const google::protobuf::ListValue& frames) {
    Capture capture;
    size_t repeated = 0;
    for (const auto& entry : frames.values()) {
      const auto& fields = entry.struct_value().fields();
      Step step{.from_client = fields.at("from").string_value() == "client",
                .bytes = absl::HexStringToBytes(fields.at("hex").string_value())};
      Buffer input(step.bytes);
      const auto codec = step.from_client ? TrpcProtocol().NewServerCodec({}) : TrpcProtocol().NewClientCodec({});
      EXPECT_TRUE(*codec->Decode(input, step.frame));
      step.method = std::exchange(step.frame.method, {});
      if (step.from_client && step.frame.kind == Kind::kData) repeated = capture.size();
      capture.push_back(std::move(step));
      if (!fields.contains("elided_data_frames_after")) continue;
      const Step again = capture[repeated];
      capture.insert(capture.end(), static_cast<size_t>(fields.at("elided_data_frames_after").number_value()), again);
    }
    return capture;
  }

  static void ExpectSame(const Frame& actual, const Frame& recorded) {
    EXPECT_EQ(actual.kind, recorded.kind);
    EXPECT_EQ(actual.body.ToString(), recorded.body.ToString());
    EXPECT_EQ(actual.status.wire_code(), recorded.status.wire_code());
    EXPECT_TRUE(std::ranges::equal(actual.metadata, recorded.metadata));
    if (recorded.status.ok()) {
      EXPECT_EQ(actual.window, recorded.window);
    }
  }

  std::map<std::string, Capture> captures_;
};
TRPC_ON_EVERY_MODEL(StreamCaptureTest);

// Answers as the recorded server did.
class StreamGreeter final : public Service {
 public:
  StreamGreeter()
      : Service("trpc.test.helloworld.StreamGreeter",
                {Method::Of<&StreamGreeter::Client>("/trpc.test.helloworld.StreamGreeter/ClientStreamSayHello"),
                 Method::Of<&StreamGreeter::Server>("/trpc.test.helloworld.StreamGreeter/ServerStreamSayHello"),
                 Method::Of<&StreamGreeter::Bidi>("/trpc.test.helloworld.StreamGreeter/BidiStreamSayHello")}) {}

  std::atomic<Duration> read_timeout{kPatience};

 private:
  // Reads to the end, and gives the last reply.
  template <typename Stream, typename Each>
  HelloReply Tally(const Stream& stream, Each each) {
    size_t count = 0;
    size_t bytes = 0;
    std::string tally = "0, received bytes:0";
    for (HelloRequest request; stream.Read(request, {.timeout = read_timeout.load()});) {
      tally = std::to_string(++count) + ", received bytes:" + std::to_string(bytes += request.msg().size());
      each(tally);
    }
    return Reply("server got EOF, reply to client, server got request, count:" + tally);
  }

  Status Client(ServerContext& /*context*/, ServerReader<HelloRequest> requests, HelloReply& reply) {
    reply = Tally(requests, [](const std::string&) {});
    return {};
  }
  Status Server(ServerContext& /*context*/, const HelloRequest& request, ServerWriter<HelloReply> replies) {
    for (int i = 1; i <= 10; ++i) replies.Write(Reply(" reply: " + request.msg() + '#' + std::to_string(i)));
    return {};
  }
  Status Bidi(ServerContext& /*context*/, EchoStream stream) {
    stream.Write(Tally(stream, [&](const std::string& tally) { stream.Write(Reply(" reply:" + tally)); }));
    return {};
  }
};

TEST_P(StreamCaptureTest, ServerAnswersAsTheRecordedOneDid) {
  const auto service = std::make_shared<StreamGreeter>();
  const std::unique_ptr<App> server = StartServer(service, {.stream_max_window_size = 65535});
  for (const auto& [name, capture] : captures_) {
    SCOPED_TRACE(name);
    service->read_timeout = name == "stream_handler_error" ? Duration(1ms) : kPatience;
    RawPeer peer(*server->address());
    // Ours joins the increments that are due together, and sends none once the client has closed.
    int64_t window_ahead = 0;
    bool closed = false;
    for (const Step& step : capture) {
      if (step.from_client) {
        peer.QueueBytes(step.bytes);
        closed = step.frame.kind == Kind::kClose;
        continue;
      }
      ASSERT_TRUE(peer.Flush());
      const bool is_window = step.frame.kind == Kind::kWindow;
      window_ahead -= is_window ? step.frame.window : 0;
      while (!is_window || (window_ahead < 0 && !closed)) {
        const std::optional<Frame> frame = peer.Receive();
        ASSERT_TRUE(frame);
        EXPECT_EQ(frame->id, step.frame.id);
        if (frame->kind != Kind::kWindow) {
          ExpectSame(*frame, step.frame);
          break;
        }
        window_ahead += frame->window;
      }
    }
    EXPECT_LE(window_ahead, 0);
  }
}

TEST_P(StreamCaptureTest, ClientSaysAndHearsWhatTheRecordedOneDid) {
  const std::unique_ptr<App> app = NewApp();
  for (const auto& [name, capture] : captures_) {
    SCOPED_TRACE(name);
    RawServer server;
    server.Listen();
    const Stub stub = *app->OpenStub({.name = "recorded",
                                      .target = server.address().ToString(),
                                      .timeout = kPatience,
                                      .stream_max_window_size = 65535});
    std::optional<RawPeer> peer;
    std::optional<ClientStream<Buffer, Buffer>> stream;
    uint32_t id = 0;
    for (const auto& [from_client, bytes, method, recorded] : capture) {
      Buffer message;
      if (from_client) {
        if (recorded.kind == Kind::kOpen)
          stream = stub.Open(method, CallShape::kBidiStream, {.metadata = recorded.metadata});
        if (recorded.kind == Kind::kClose) stream->CloseWrites();
        ASSERT_TRUE(recorded.kind != Kind::kData || stream->Write(recorded.body, {.timeout = kPatience}));
        if (!peer) peer = server.Accept();
        Frame frame;
        ASSERT_TRUE(peer->Receive(frame));
        ExpectSame(frame, recorded);
        EXPECT_EQ(frame.method, method);
        id = frame.id;
        continue;
      }
      // The last byte of the stream's id.
      peer->QueueBytes(std::string(bytes).replace(13, 1, 1, static_cast<char>(id)));
      ASSERT_TRUE(peer->Flush());
      if (recorded.kind == Kind::kData) {
        EXPECT_TRUE(stream->Read(message) && message == recorded.body.ToString());
      } else if (recorded.kind == Kind::kClose || !recorded.status.ok()) {
        EXPECT_FALSE(stream->Read(message));
        EXPECT_EQ(stream->status().ToString(), recorded.status.ToString());
      }
    }
  }
}

class StreamProgramTest : public ::testing::TestWithParam<std::string> {
 protected:
  Program StartServer() const {
    const std::string yaml = "server: {stop_max_wait_time: 1500, service: [{name: a, protocol: " + GetParam() + "}]}";
    return Program({PROGRAMS "/bench_server", "--config=" + folder_.Write("server.yaml", yaml)});
  }
  static std::string TargetOf(Program& server) {
    return "127.0.0.1:" + std::to_string(std::stoi(server.WaitFor("127.0.0.1:")));
  }

  Folder folder_;
};
INSTANTIATE_TEST_SUITE_P(, StreamProgramTest, ::testing::Values("trpc", "grpc"),
                         [](const auto& test) { return test.param; });

TEST_P(StreamProgramTest, SigtermEndsTheProcessDespiteASilentStreamAnEndlessHandlerAndABusyClient) {
  Program server = StartServer();
  const std::unique_ptr<App> app = *App::Create(MakeConfig(ModelKind::kFiberV1));
  const Stub stub =
      *app->OpenStub({.name = "a", .target = TargetOf(server), .protocol = GetParam(), .timeout = kPatience});
  const Greeter::Client unary(stub);
  const Streamer::Client streams(stub);
  Future<Result<HelloReply>> endless = unary.async().SayHello(Hello("sleep:4000000000"));
  Future<Result<HelloReply>> brief = unary.async().SayHello(Hello("sleep:100000"));
  const auto silent = streams.Echo();
  const auto busy = streams.Echo();
  ASSERT_EQ(Exchange(silent, "a") + Exchange(busy, "b"), "ab");

  server.Signal(SIGTERM);
  Status refusal;
  ASSERT_TRUE(Eventually([&] { return !(refusal = unary.SayHello(Hello("more")).status()).ok(); }));
  EXPECT_TRUE(Is(refusal, kUnavailable) && refusal.not_run()) << refusal;
  refusal = streams.Echo().Finish();
  EXPECT_TRUE(Is(refusal, kUnavailable) && refusal.not_run()) << refusal;
  EXPECT_EQ(Text(std::move(brief).Get()), "sleep:100000");
  EXPECT_EQ(Exchange(busy, "still served"), "still served");

  EXPECT_TRUE(Eventually([&] { return Exchange(busy, "more") != "more"; }));
  EXPECT_THAT(ReadAll(silent), ElementsAre());
  EXPECT_TRUE(Is(silent.status(), kUnavailable));
  EXPECT_FALSE(std::move(endless).Get().ok());
  EXPECT_EQ(server.Wait(), 0) << server.output();
}

TEST_P(StreamProgramTest, BenchmarkRunsEachStyle) {
  Program server = StartServer();
  const std::string address = "--address=" + TargetOf(server);
  for (const std::string style :
       {"blocking", "future", "coroutine", "thread", "one-way", "download", "upload", "echo"}) {
    Program bench({std::string(PROGRAMS) + "/bench_client", address, "--protocol=" + GetParam(), "--style=" + style,
                   "--callers=2", "--seconds=0.02", "--payload=1000"});
    EXPECT_EQ(bench.Wait(), 0) << style << bench.output();
    EXPECT_THAT(bench.output(), HasSubstr("calls_per_second"));
  }
}

TEST_P(StreamProgramTest, ExamplePrintsTheSameInBothStyles) {
  Program example({PROGRAMS "/streams_example", GetParam()});
  EXPECT_EQ(example.Wait(), 0);
  const std::string lines = "counted 1\ncounted 2\ncounted 3\nsum 5050\nso far 10\nso far 30\nso far 60\n";
  std::string printed;
  std::istringstream output(example.output());
  for (std::string line; std::getline(output, line);) printed += line.starts_with('[') ? "" : line + '\n';
  EXPECT_EQ(printed, lines + lines);
}

}  // namespace
}  // namespace trpc::test
