// What users of streams see, on every thread model and over both protocols.

#include <gmock/gmock.h>

#include <array>
#include <atomic>
#include <optional>
#include <stdexcept>
#include <stop_token>

#include "examples/proxy/stream_proxy.h"
#include "test/trpc/stream/fixture.h"
#include "trpc/codec/wire_code.h"
#include "trpc/raw_service.h"
#include "trpc/runtime/spawn.h"
#include "trpc/runtime/sync/event.h"

namespace trpc::test {
namespace {

using namespace std::chrono_literals;
using enum StatusCode;
using ::testing::ElementsAre;

constexpr uint32_t kWindow = 16 << 10;
// More than any protocol keeps for a stream whose window is kWindow.
constexpr size_t kMostBuffered = 1 << 20;

// Writes until that fails. Returns how many bytes were taken, which is over kMostBuffered if it gave up.
template <typename Stream, typename Message>
size_t Flood(const Stream& stream, const Message& message, WriteOptions options = {}) {
  size_t taken = 0;
  while (taken <= kMostBuffered && stream.Write(message, options)) taken += message.msg().size();
  return taken;
}

// Writes until one has to wait for a while, and returns that one.
template <typename Stream, typename Message>
Future<bool> FillWindow(const Stream& stream, const Message& message) {
  for (;;) {
    Future<bool> written = stream.WriteAsync(message);
    if (!written.WaitFor(20ms)) return written;
    if (!std::move(written).Get()) return MakeReadyFuture(false);
  }
}

std::string Page() { return std::string(4096, 'p'); }

class StreamTest : public OnModelAndProtocol {};
TRPC_ON_BOTH_PROTOCOLS(StreamTest, ::testing::ValuesIn(kEveryModel));

TEST_P(StreamTest, EachShapeDeliversEveryMessageInOrder) {
  const Texts texts = {"a", "", "", std::string(3000, 'b'), "", std::string(300'000, 'c'), "d", ""};
  const StreamPair pair =
      Start({.download =
                 [&](ServerContext&, const HelloRequest& request, const ServerWriter<HelloReply>& replies) {
                   EXPECT_EQ(request.msg(), "all");
                   for (const std::string& text : texts) EXPECT_TRUE(replies.Write(Reply(text)));
                   return Status();
                 }},
            {.stream_max_window_size = kWindow}, {.stream_max_window_size = kWindow});
  const auto check = [&] {
    const auto download = pair.client.Download(Hello("all"));
    EXPECT_TRUE(ReadAll(download) == texts);
    EXPECT_TRUE(IsOk(download.Finish()));

    const auto upload = pair.client.Upload();
    for (const std::string& text : texts) EXPECT_TRUE(upload.Write(Hello(text)));
    EXPECT_EQ(Text(upload.Finish()), "8");
    EXPECT_EQ(Text(pair.client.Upload().Finish()), "0");

    const auto echo = pair.client.Echo();
    for (const std::string& text : texts) EXPECT_TRUE(Exchange(echo, text) == text);
    EXPECT_TRUE(IsOk(echo.Finish()));
  };
  check();
  RunOn(*pair.caller->runtime(), check);
}

class CoroutineStreams final : public Streamer::AsyncService {
 public:
  Future<Status> Download(ServerContext& /*context*/, const HelloRequest& request,
                          ServerWriter<HelloReply> replies) override {
    const HelloReply reply = Reply(request.msg());
    for (int i = 0; i < 100; ++i) {
      if (!co_await replies.WriteAsync(reply)) break;
    }
    co_return Status();
  }
  Future<Status> Upload(ServerContext& /*context*/, ServerReader<HelloRequest> requests, HelloReply& reply) override {
    HelloRequest request;
    while (co_await requests.ReadAsync(request)) reply.mutable_msg()->append(request.msg(), 0, 1);
    co_return Status();
  }
};

Future<std::string> CopyAsCoroutine(Streamer::Client client) {
  const HelloRequest page = Hello(Page());
  const auto download = client.async().Download(page);
  const auto upload = client.async().Upload();
  HelloReply reply;
  while (co_await download.ReadAsync(reply)) {
    if (!co_await upload.WriteAsync(page)) break;
  }
  const Status status = co_await download.FinishAsync();
  EXPECT_TRUE(IsOk(status));
  co_return Text(co_await upload.FinishAsync());
}

TEST_P(StreamTest, CoroutinesWaitForMessagesAndForRoomAtBothEnds) {
  const StreamPair pair = StartStreams(model(), protocol(), std::make_shared<CoroutineStreams>(),
                                       {.stream_max_window_size = kWindow}, {.stream_max_window_size = kWindow});
  EXPECT_EQ(CopyAsCoroutine(pair.client).Get(), std::string(100, 'p'));
  EXPECT_EQ(Spawn(*pair.caller->runtime(), [&] { return CopyAsCoroutine(pair.client); }).Get(), std::string(100, 'p'));
  EXPECT_TRUE(Is(pair.client.Echo().Finish(), kUnimplemented, "Echo is not implemented"));
}

TEST_P(StreamTest, ConcurrentWritersKeepTheirOwnOrderWhileAnotherTaskReads) {
  constexpr int kWriters = 3;
  constexpr int kEach = 500;
  const StreamPair pair = Start({}, {.stream_max_window_size = 1024}, {.stream_max_window_size = 1024});
  const auto stream = pair.client.Echo();
  std::atomic<int> left = kWriters;
  std::vector<Future<>> writers(kWriters);
  for (int writer = 0; writer < kWriters; ++writer) {
    writers[writer] = Spawn(*pair.caller->runtime(), [&, writer] {
      for (int i = 0; i < kEach; ++i) EXPECT_TRUE(stream.Write(Hello(std::to_string(writer * kEach + i))));
      if (--left == 0) stream.CloseWrites();
    });
  }
  std::vector<int> seen(kWriters);
  for (const std::string& text : ReadAll(stream))
    EXPECT_EQ(std::stoi(text) % kEach, seen.at(std::stoi(text) / kEach)++);
  for (const Future<>& writer : writers) writer.Wait();
  EXPECT_THAT(seen, ElementsAre(kEach, kEach, kEach));
  EXPECT_TRUE(IsOk(stream.status()));
}

TEST_P(StreamTest, AfterHalfCloseComeRepliesThenMetadataAndTheHandlersError) {
  const StreamPair pair = Start({.echo = [](ServerContext& context, const EchoStream& stream) {
    context.reply_metadata().Add("early", context.metadata().Find("asked").value_or(""));
    stream.SendMetadata({{"also", "2"}});
    std::string all;
    for (HelloRequest request; stream.Read(request);) all += request.msg();
    EXPECT_TRUE(IsOk(stream.status()));
    EXPECT_TRUE(stream.Write(Reply(all)));
    context.reply_metadata().Add("late", "3");
    context.reply_trailers().Add("last", "4");
    return Status(kNotFound, "no more").WithAppCode(7);
  }});
  const auto stream = pair.client.Echo({.metadata = {{"asked", "1"}}});
  EXPECT_THAT(stream.metadata(), ElementsAre(Metadata::Entry("early", "1"), Metadata::Entry("also", "2")));
  EXPECT_TRUE(stream.Write(Hello("a")) && stream.Write(Hello("b")));
  stream.CloseWrites();
  EXPECT_FALSE(stream.Write(Hello("c")));
  EXPECT_THAT(ReadAll(stream), ElementsAre("ab"));
  EXPECT_TRUE(Is(stream.status(), kNotFound, "no more"));
  EXPECT_EQ(stream.Finish().app_code(), 7);
  EXPECT_THAT(stream.trailers(), ElementsAre(Metadata::Entry("last", "4"), Metadata::Entry("late", "3")));
}

TEST_P(StreamTest, EveryWayOfCancellingWakesTheHandler) {
  std::array<Outcome, 4> outcomes;
  StreamPair pair = Start({.echo = [&](ServerContext& context, const EchoStream& stream) {
    HelloRequest request;
    EXPECT_TRUE(stream.Read(request) && stream.Write(Reply("here")));
    Outcome& outcome = outcomes.at(std::stoi(request.msg()));
    EXPECT_FALSE(stream.Read(request));
    EXPECT_TRUE(context.IsCancelled());
    return outcome.Set(stream.status());
  }});
  const auto cancelled = pair.client.Echo();
  ASSERT_EQ(Exchange(cancelled, "0"), "here");
  HelloReply reply;
  Future<bool> read = cancelled.ReadAsync(reply);
  cancelled.Cancel();
  EXPECT_FALSE(std::move(read).Get());
  EXPECT_TRUE(Is(cancelled.Finish(), kCancelled));

  ASSERT_EQ(Exchange(pair.client.Echo(), "1"), "here");

  std::stop_source source;
  const auto stopped = pair.client.Echo({.cancellation = source.get_token()});
  ASSERT_EQ(Exchange(stopped, "2"), "here");
  source.request_stop();
  EXPECT_FALSE(stopped.Read(reply));
  EXPECT_TRUE(Is(stopped.status(), kCancelled));

  const auto orphan = pair.client.Echo();
  ASSERT_EQ(Exchange(orphan, "3"), "here");
  for (size_t i = 0; i < 3; ++i) EXPECT_TRUE(Is(outcomes.at(i).Await(), kCancelled)) << i;
  orphan.Cancel();
  pair.caller.reset();
  EXPECT_TRUE(Is(outcomes[3].Await(), kCancelled));
  EXPECT_FALSE(orphan.Write(Hello("after its App")));
}

TEST_P(StreamTest, ReadsAndWholeStreamsTimeOutAtEitherEnd) {
  const StreamPair pair = Start({.echo =
                                     [](ServerContext&, const EchoStream& stream) {
                                       HelloRequest request;
                                       std::ignore = stream.Read(request, {.timeout = Duration::max()});
                                       return Status();
                                     }},
                                {.stream_read_timeout = 10ms});
  HelloReply reply;
  const auto impatient = pair.client.Echo();
  EXPECT_FALSE(impatient.Read(reply, {.timeout = 10ms}));
  EXPECT_TRUE(Is(impatient.status(), kDeadlineExceeded, "read's timeout"));

  const auto limited = pair.client.Echo({.timeout = 20ms});
  EXPECT_FALSE(limited.ReadAsync(reply).Get());
  EXPECT_TRUE(Is(limited.status(), kDeadlineExceeded));

  const auto raw = pair.stub.Open("/trpc.test.helloworld.Streamer/Upload", CallShape::kClientStream);
  Buffer bytes;
  EXPECT_FALSE(raw.Read(bytes));
  EXPECT_TRUE(Is(raw.status(), kDeadlineExceeded, "read's timeout"));
}

TEST_P(StreamTest, StreamThatIsNeverReadTimesOutItsWriterAndHoldsUpNothingElse) {
  Event full;
  Event others_done;
  Outcome download;
  Event upload_failed;
  const StreamPair pair = Start({.download =
                                     [&](ServerContext&, const HelloRequest&, const ServerWriter<HelloReply>& replies) {
                                       const Future<bool> waiting = FillWindow(replies, Reply(Page()));
                                       full.Set();
                                       others_done.Wait();
                                       EXPECT_LE(Flood(replies, Reply(Page()), {.timeout = 10ms}), kMostBuffered);
                                       return download.Set(replies.status());
                                     },
                                 .upload =
                                     [&](ServerContext&, const ServerReader<HelloRequest>& requests, HelloReply&) {
                                       requests.SendMetadata();
                                       upload_failed.Wait();
                                       return Status();
                                     }},
                                {.stream_max_window_size = kWindow}, {.stream_max_window_size = kWindow});
  const auto unread = pair.client.Download(Hello(""));
  full.Wait();
  const auto other = pair.client.Echo();
  for (int i = 0; i < 10; ++i) EXPECT_TRUE(Exchange(other, Page()) == Page());
  EXPECT_EQ(Text(pair.unary.SayHello(Hello("unary"))), "unary");
  others_done.Set();
  EXPECT_TRUE(Is(download.Await(), kDeadlineExceeded, "write's timeout"));
  EXPECT_TRUE(Is(unread.Finish(), kDeadlineExceeded, "write's timeout"));

  const auto upload = pair.client.Upload();
  EXPECT_LE(Flood(upload, Hello(Page()), {.timeout = 20ms}), kMostBuffered);
  upload_failed.Set();
  EXPECT_TRUE(Is(upload.Finish().status(), kDeadlineExceeded, "write's timeout"));
  EXPECT_EQ(Exchange(other, "still"), "still");
}

TEST_P(StreamTest, WriterThatWaitsForRoomWakesWhenTheReaderEndsOrRefusesAMessage) {
  std::array<Event, 3> full;
  Outcome download;
  const StreamPair pair = Start({.download =
                                     [&](ServerContext&, const HelloRequest&, const ServerWriter<HelloReply>& replies) {
                                       Future<bool> waiting = FillWindow(replies, Reply(Page()));
                                       full[0].Set();
                                       if (std::move(waiting).Get()) Flood(replies, Reply(Page()));
                                       return download.Set(replies.status());
                                     },
                                 .upload =
                                     [&](ServerContext&, const ServerReader<HelloRequest>& requests, HelloReply&) {
                                       requests.SendMetadata();
                                       full[1].Wait();
                                       return Status(kPermissionDenied, "enough");
                                     },
                                 .echo =
                                     [&](ServerContext&, const EchoStream& stream) {
                                       stream.SendMetadata();
                                       full[2].Wait();
                                       HelloRequest request;
                                       EXPECT_FALSE(stream.Read(request));
                                       return Status();
                                     }},
                                {.stream_max_window_size = kWindow}, {.stream_max_window_size = kWindow});
  {
    const auto dropped = pair.client.Download(Hello(""));
    full[0].Wait();
  }
  EXPECT_TRUE(Is(download.Await(), kCancelled));

  const auto upload = pair.client.Upload();
  Future<bool> waiting = FillWindow(upload, Hello(Page()));
  full[1].Set();
  if (std::move(waiting).Get()) Flood(upload, Hello(Page()));
  EXPECT_TRUE(Is(upload.status(), kPermissionDenied, "enough"));

  const auto garbled = pair.stub.Open(kEchoStream, CallShape::kBidiStream);
  const Buffer garbage(std::string(4096, '\xff'));
  waiting = FillWindow(garbled, garbage);
  full[2].Set();
  for (bool taken = std::move(waiting).Get(); taken;) taken = garbled.Write(garbage);
  EXPECT_TRUE(Is(garbled.status(), kInvalidArgument, "not a valid"));
}

TEST_P(StreamTest, StreamsPastTheLimitWaitOrAreRefusedAsNotRun) {
  const StreamPair pair = Start({}, {.max_stream_num = 2});
  const auto first = pair.client.Echo();
  const auto second = pair.client.Echo();
  EXPECT_EQ(Exchange(first, "1") + Exchange(second, "2"), "12");
  const auto third = pair.client.Echo();
  HelloReply reply;
  if (protocol() == "trpc") {
    EXPECT_FALSE(third.Read(reply));
    EXPECT_TRUE(Is(third.status(), kResourceExhausted, "max_stream_num"));
    EXPECT_TRUE(third.status().not_run());
  } else {
    // It has no connection to keep its time.
    EXPECT_FALSE(third.Read(reply, {.timeout = 20ms}));
    EXPECT_TRUE(Is(third.status(), kDeadlineExceeded, "read's timeout"));
  }
  EXPECT_TRUE(IsOk(first.Finish()));
  EXPECT_EQ(Exchange(pair.client.Echo(), "4"), "4");
}

TEST_P(StreamTest, ServerStreamTakesItsTurnOnlyOnceItHasItsRequest) {
  for (const ServiceConfig& entry : {ServiceConfig{.dispatch = Dispatch::kService},
                                     {.dispatch = Dispatch::kConnection},
                                     {.dispatch_pool_size = 1}}) {
    Event started;
    Event release;
    const StreamPair pair =
        Start({.download =
                   [&](ServerContext&, const HelloRequest& request, const ServerWriter<HelloReply>& replies) {
                     started.Set();
                     release.Wait();
                     replies.Write(Reply(request.msg()));
                     return Status();
                   }},
              entry);
    const auto silent = pair.stub.Open(kDownload, CallShape::kServerStream);
    const auto late = pair.stub.Open(kDownload, CallShape::kServerStream);
    EXPECT_EQ(Text(pair.client.Upload({.timeout = kPatience}).Finish()), "0");

    EXPECT_TRUE(late.Write(Buffer(Body("late"))));
    started.Wait();
    const auto behind = pair.client.Upload();
    Future<Result<HelloReply>> reply = behind.FinishAsync();
    EXPECT_FALSE(reply.WaitFor(20ms));
    release.Set();
    Buffer bytes;
    EXPECT_TRUE(late.Read(bytes) && bytes == Body("late"));
    EXPECT_EQ(Text(std::move(reply).Get()), "0");
  }
}

TEST_P(StreamTest, IdleStreamBlocksNoOtherCallUnderTheDefaultDispatch) {
  const auto app = StartApp(MakeConfig(model()), std::make_shared<StreamService>());
  const auto client = ConnectTo<Streamer>(*app, *app->address(), {.protocol = protocol(), .timeout = kPatience});
  const auto idle = client.Echo();
  ASSERT_EQ(Exchange(idle, "first"), "first");
  EXPECT_EQ(Text(client.Upload({.timeout = kPatience}).Finish()), "0");
  EXPECT_EQ(Exchange(idle, "second"), "second");
}

TEST_P(StreamTest, HandleThatOutlivesItsHandlerIsHarmless) {
  std::optional<EchoStream> kept;
  Outcome ended;
  HelloRequest request;
  Future<bool> read;
  const StreamPair pair = Start({.echo = [&](ServerContext&, const EchoStream& stream) -> Status {
    kept = stream;
    read = stream.ReadAsync(request);
    std::ignore = ended.Set({});
    throw std::runtime_error("expected by the test");
  }});
  const auto stream = pair.client.Echo();
  EXPECT_THAT(ReadAll(stream), ElementsAre());
  EXPECT_TRUE(Is(stream.status(), kInternal, "threw"));
  ASSERT_TRUE(IsOk(ended.Await()));
  EXPECT_FALSE(std::move(read).Get());
  EXPECT_FALSE(kept->Write(Reply("late")));
  kept->SendMetadata();
}

TEST_P(StreamTest, RawProxyForwardsEveryShapeBesideUnaryCalls) {
  const StreamPair backend = Start();
  auto relay = std::make_shared<RawService>("relay");
  relay->OnAnyStream([&](ServerContext& context, const ServerStream<Buffer, Buffer>& stream) {
    return proxy::ForwardStream(backend.stub, context, stream);
  });
  relay->OnAny([](ServerContext&, const Buffer&, Buffer&) { return Status(kAborted, "taken for unary"); });
  const StreamPair pair = StartStreams(model(), protocol(), relay);

  const auto echo = pair.client.Echo();
  EXPECT_EQ(Exchange(echo, "there and back"), "there and back");
  EXPECT_TRUE(IsOk(echo.Finish()));
  const auto upload = pair.client.Upload();
  EXPECT_TRUE(upload.Write(Hello("a")) && upload.Write(Hello("")));
  EXPECT_EQ(Text(upload.Finish()), "2");
  HelloReply reply;
  EXPECT_TRUE(pair.client.Download(Hello(Page())).Read(reply) && reply.msg() == Page());

  const auto unknown = pair.stub.Open("/no.Such/Method", CallShape::kBidiStream);
  Buffer bytes;
  EXPECT_FALSE(unknown.Read(bytes));
  EXPECT_TRUE(Is(unknown.status(), kUnimplemented, "no such service"));
  // gRPC does not say that a call is unary, so there it is forwarded too.
  EXPECT_TRUE(Is(pair.stub.CallRaw("/no.Such/Method", {}).status(), protocol() == "trpc" ? kAborted : kUnimplemented));
}

// These do not depend on the thread model.
class StreamProtocolTest : public OnModelAndProtocol {};
TRPC_ON_BOTH_PROTOCOLS(StreamProtocolTest, ::testing::Values(ModelKind::kFiberV1));

TEST_P(StreamProtocolTest, MessagesMayBeCompressedOrJson) {
  const StreamPair pair = Start();
  for (const ContentType type : {ContentType::kProtobuf, ContentType::kJson}) {
    const auto stream = pair.client.Echo({.content_type = type, .compression = Compression::kGzip});
    EXPECT_TRUE(Exchange(stream, Page()) == Page());
    EXPECT_EQ(stream.read_compression(), Compression::kGzip);
    EXPECT_EQ(Exchange(stream, ""), "");
    EXPECT_TRUE(stream.Write(Hello("plain"), {.compress = false}));
    stream.CloseWrites();
    EXPECT_THAT(ReadAll(stream), ElementsAre("plain"));
  }
}

TEST_P(StreamProtocolTest, MessageOverTheSizeLimitFailsItsStream) {
  const StreamPair pair = Start({}, {.max_packet_size = 100'000}, {.max_packet_size = 200'000});
  const auto other = pair.client.Echo();
  EXPECT_EQ(Exchange(other, "before"), "before");
  for (const Compression compression : {Compression::kNone, Compression::kGzip}) {
    const auto stream = pair.client.Echo({.compression = compression});
    Exchange(stream, std::string(300'000, 'x'));
    EXPECT_TRUE(Is(stream.status(), kResourceExhausted, "limit"));
  }
  EXPECT_EQ(Exchange(other, "after"), "after");
}

TEST_P(StreamProtocolTest, UnaryTimeoutsAndIdleTimeSpareAStream) {
  const StreamPair pair = Start({}, {.idle_time = 200ms, .timeout = 1ms}, {.timeout = 250ms, .idle_time = 1ms});
  std::optional<ClientStream<HelloRequest, HelloReply>> stream;
  // On a busy machine the timeout may pass while it connects.
  ASSERT_TRUE(Eventually([&] { return Exchange(stream.emplace(pair.client.Echo()), "now") == "now"; }));
  SleepFor(300ms);
  EXPECT_EQ(Exchange(*stream, "later"), "later");
}

TEST_P(StreamProtocolTest, ServerStreamNeedsItsRequestAndClientStreamOneReply) {
  const StreamPair pair = Start();
  EXPECT_TRUE(Is(pair.stub.Open(kDownload, CallShape::kServerStream).Finish(), kInvalidArgument, "no request"));
  const auto twice = pair.stub.OpenWriter<HelloRequest, HelloReply>(kEchoStream);
  EXPECT_TRUE(twice.Write(Hello("a")) && twice.Write(Hello("b")));
  EXPECT_TRUE(Is(twice.Finish().status(), kInternal, "2 replies"));
}

TEST_P(StreamProtocolTest, ServerStreamWaitsForItsRequestUntilIdleTimeAndThatIsNotQueueing) {
  const StreamPair impatient = Start({}, {.idle_time = 300ms});
  Buffer none;
  const auto silent = impatient.stub.Open(kDownload, CallShape::kServerStream);
  EXPECT_FALSE(silent.Read(none, {.timeout = kPatience}));
  EXPECT_TRUE(Is(silent.status(), kDeadlineExceeded, "no message came"));
  EXPECT_EQ(silent.status().wire_code(), wire_code::kStreamReadTimeout) << "the server's, not the client's";

  const StreamPair pair = Start({.download = [](auto&, auto&, const auto&) { return Status(); }},
                                {.queue_timeout = 400ms, .dispatch = Dispatch::kService});
  const auto slow = pair.stub.Open(kDownload, CallShape::kServerStream);
  SleepFor(500ms);
  EXPECT_TRUE(slow.Write(Buffer(Body("late"))));
  EXPECT_TRUE(IsOk(slow.Finish()));
}

TEST_P(StreamProtocolTest, StreamHoldsItsTurnInAnOrderedServiceAndIsStillFed) {
  const StreamPair pair = Start({}, {.dispatch = Dispatch::kConnection, .dispatch_queue_length = 4});
  const auto stream = pair.client.Echo();
  ASSERT_EQ(Exchange(stream, "first"), "first");
  std::vector<ClientWriter<HelloRequest, HelloReply>> behind;
  std::vector<Future<Result<HelloReply>>> replies(80);
  for (auto& reply : replies) reply = behind.emplace_back(pair.client.Upload()).FinishAsync();
  EXPECT_EQ(Exchange(stream, "second"), "second");
  EXPECT_FALSE(replies.front().ready());
  EXPECT_TRUE(IsOk(stream.Finish()));
  for (auto& reply : replies) EXPECT_EQ(Text(std::move(reply).Get()), "0");
}

TEST_P(StreamProtocolTest, TenThousandStreamsToAClosedPortEachFailAndLeaveNothing) {
  const RawServer closed;
  const std::unique_ptr<App> app = *App::Create(MakeConfig(model()));
  const auto client = ConnectTo<Streamer>(*app, closed.address(), {.protocol = protocol(), .timeout = kPatience});
  std::vector<ClientStream<HelloRequest, HelloReply>> streams;
  streams.reserve(10'000);
  for (int i = 0; i < 10'000; ++i) streams.push_back(client.Echo());
  for (const auto& stream : streams) {
    ASSERT_THAT(Exchange(stream, "anybody?"), ::testing::HasSubstr("refused"));
    ASSERT_TRUE(Is(stream.Finish(), kUnavailable) && stream.status().not_run());
  }
  // It would wait for a call that was left, and then fail.
  EXPECT_TRUE(IsOk(app->Stop()));
}

}  // namespace
}  // namespace trpc::test
