// Our client and our server over gRPC, and the services that every server has.

#include <gmock/gmock.h>
#include <google/protobuf/descriptor.h>
#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <string>
#include <thread>
#include <vector>

#include "test/trpc/grpc/fixture.h"
#include "trpc/codec/compression.h"
#include "trpc/raw_service.h"
#include "trpc/reflection_client.h"

namespace trpc::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;

class GrpcCalls : public EveryModel {
 protected:
  static GrpcPair Start(std::shared_ptr<Service> service, ServiceConfig entry = {}, ClientConfig config = {}) {
    return GrpcPair(std::move(service), std::move(entry), std::move(config), GetParam());
  }
};
TRPC_ON_EVERY_MODEL(GrpcCalls);

template <typename Stream>
std::string Next(const Stream& stream) {
  Buffer bytes;
  return stream.Read(bytes) ? bytes.ToString() : stream.status().ToString();
}

TEST_P(GrpcCalls, EveryShapeWorksUnderEveryCompression) {
  const GrpcPair pair = Start(std::make_shared<Shapes>());
  const std::string large(700'000, 'x');
  for (const Compression compression : {Compression::kNone, Compression::kGzip, Compression::kZlib}) {
    const CallOptions options{.timeout = kPatience, .compression = compression};
    for (const std::string& text : {std::string(), large}) {
      EXPECT_TRUE(Text(pair.client().SayHello(Hello(text), options)) == text);
    }
    const auto count = pair.stub.Open(Shapes::kCount, CallShape::kClientStream, options);
    const auto spell = pair.stub.Open(Shapes::kSpell, CallShape::kServerStream, options);
    const auto echo = pair.stub.Open(Shapes::kEcho, CallShape::kBidiStream, options);
    for (const std::string& text : {std::string("abc"), large, std::string()}) {
      ASSERT_TRUE(count.Write(Buffer(text)) && echo.Write(Buffer(text)));
      EXPECT_TRUE(Next(echo) == text);
    }
    spell.Write(Buffer("hi"));
    for (const auto* stream : {&count, &spell, &echo}) stream->CloseWrites();
    EXPECT_EQ(Next(count), "700003");
    EXPECT_EQ(Next(spell), "h");
    EXPECT_EQ(spell.read_compression(), compression);
    EXPECT_EQ(Next(spell), "i");
    for (const auto* stream : {&count, &spell, &echo}) EXPECT_TRUE(IsOk(stream->Finish()));
  }
}

TEST_P(GrpcCalls, CancellationAndTheDeadlineReachTheHandler) {
  Holder holder;
  const GrpcPair held = Start(holder.service());
  std::stop_source source;
  auto call = held.client().async().SayHello(Hello("hold"), {.cancellation = source.get_token()});
  ASSERT_TRUE(holder.started.wait_for(kPatience));
  source.request_stop();
  EXPECT_TRUE(Is(std::move(call).Get().status(), StatusCode::kCancelled));
  EXPECT_TRUE(holder.cancelled.wait_for(kPatience));
  EXPECT_TRUE(
      Is(held.client().SayHello(Hello("sleep:50000"), {.timeout = 5ms}).status(), StatusCode::kDeadlineExceeded));

  const GrpcPair timed = Start(Handle([](ServerContext& context, const HelloRequest&, HelloReply& reply) {
    reply.set_msg(context.deadline() > After(59min) && context.deadline() < After(61min) ? "an hour" : "wrong");
    return Status();
  }));
  EXPECT_EQ(Text(timed.client().SayHello({}, {.timeout = 1h})), "an hour");
}

TEST_P(GrpcCalls, CallsPastTheServersStreamLimitWaitTheirTurn) {
  const GrpcPair pair = Start(Echo(), {.max_stream_num = 4});
  ASSERT_EQ(Text(pair.client().SayHello(Hello("first"))), "first");
  std::vector<Future<Result<HelloReply>>> calls(200);
  for (auto& call : calls) call = pair.client().async().SayHello(Hello("sleep:100"));
  for (auto& call : calls) EXPECT_EQ(Text(std::move(call).Get()), "sleep:100");
}

TEST_P(GrpcCalls, StoppingFinishesTheCallsUnderWayAndRunsNoOthers) {
  GrpcPair pair = Start(std::make_shared<Shapes>());
  const auto stream = pair.stub.Open(Shapes::kEcho, CallShape::kBidiStream);
  stream.Write(Buffer("before"));
  ASSERT_EQ(Next(stream), "before");
  std::jthread stopper([&] { EXPECT_TRUE(IsOk(pair.server->Stop())); });
  Status refusal;
  ASSERT_TRUE(Eventually([&] { return !(refusal = pair.client().SayHello({}).status()).ok(); }));
  EXPECT_TRUE(refusal.code() == StatusCode::kUnavailable && refusal.not_run()) << refusal;
  stream.Write(Buffer("after"));
  EXPECT_EQ(Next(stream), "after");
  EXPECT_TRUE(IsOk(stream.Finish()));
}

TEST(GrpcCall, MetadataStatusAndTrailersArriveUnchanged) {
  const std::string awkward("a\r\nx-injected: 1\0\xff %41 ", 23);
  const GrpcPair pair(Handle([&](ServerContext& context, const HelloRequest& request, HelloReply&) {
    context.reply_metadata() = context.reply_trailers() = context.metadata();
    context.reply_trailers().Add("grpc-status", "0");
    return request.msg().empty() ? Status() : Status(StatusCode::kAborted, awkward).WithAppCode(7);
  }));
  for (const std::string text : {"", "fail"}) {
    ReplyExtras extras;
    const Metadata sent = {{"Key", "one"}, {"key", "two"}, {"raw-bin", awkward}};
    const Status status = pair.client().SayHello(Hello(text), {.metadata = sent, .reply_extras = &extras}).status();
    EXPECT_EQ(status.message(), text.empty() ? "" : awkward);
    EXPECT_EQ(status.code(), text.empty() ? StatusCode::kOk : StatusCode::kAborted);
    EXPECT_EQ(status.app_code(), text.empty() ? 0 : 7);
    using Entry = Metadata::Entry;
    for (const Metadata& got : {extras.metadata, extras.trailers}) {
      EXPECT_THAT(got, ElementsAre(Entry("key", "one"), Entry("key", "two"), Entry("raw-bin", awkward)));
    }
  }
}

TEST(GrpcCall, WhatHeadersCannotCarryFailsOnlyItsOwnCall) {
  const std::vector<Metadata> unfit = {
      {{"key", "a\r\nx-injected: 1"}}, {{"a\r\nb", "c"}}, {{":path", "/other"}}, {{"key", std::string(25'000, 'x')}}};
  const GrpcPair pair(Handle([&](ServerContext& context, const HelloRequest& request, HelloReply&) {
    if (!request.msg().empty()) context.reply_metadata() = unfit[std::stoi(request.msg())];
    return Status();
  }));
  for (size_t index = 0; index < unfit.size(); ++index) {
    const Status sending = pair.client().SayHello({}, {.metadata = unfit[index]}).status();
    EXPECT_TRUE(sending.not_run() && Is(sending, sending.code(), "metadata")) << sending;
    EXPECT_TRUE(Is(pair.client().SayHello(Hello(std::to_string(index))).status(), sending.code(), "metadata"));
  }
  constexpr StatusCode kInvalid = StatusCode::kInvalidArgument;
  EXPECT_TRUE(Is(pair.stub.CallRaw("/a b\r\n", {}).status(), kInvalid, "is a path"));
  EXPECT_TRUE(Is(pair.client().SayHello({}, {.attachment = Buffer("a")}).status(), kInvalid, "attachment"));
  EXPECT_TRUE(Is(pair.client().SayHello({}, {.compression = Compression::kLz4Frame}).status(), kInvalid, "gzip"));
  EXPECT_TRUE(IsOk(pair.client().SayHello({}).status()));
}

TEST(GrpcCall, MessagesOverEitherEndsLimitAreRefusedEvenWhenCompressed) {
  const GrpcPair pair(Echo(), {.max_packet_size = 200'000}, {.max_packet_size = 300'000});
  const HelloRequest large = Hello(std::string(250'000, 'x'));
  constexpr StatusCode kExhausted = StatusCode::kResourceExhausted;
  EXPECT_TRUE(Is(pair.client().SayHello(large).status(), kExhausted, "limit of 200000"));
  EXPECT_TRUE(Is(pair.client().SayHello(large, {.compression = Compression::kGzip}).status(), kExhausted));
  EXPECT_TRUE(Is(pair.client().SayHello(Hello("big:400000")).status(), kExhausted, "limit of 300000"));
  EXPECT_EQ(pair.client().SayHello(Hello("big:250000"))->msg().size(), 250'000);
}

TEST(GrpcCall, RawReplyIsCompressedAsItsRequestWas) {
  const GrpcPair pair(Handle([](ServerContext& context, const HelloRequest& request, HelloReply& reply) {
    reply.set_msg(request.msg());
    context.set_reply_compression(context.format().compression == Compression::kNone ? Compression::kGzip
                                                                                     : Compression::kNone);
    return Status();
  }));
  for (const Compression compression : {Compression::kNone, Compression::kZlib}) {
    BodyFormat format{.compression = compression};
    Buffer request(Body("text"));
    ASSERT_TRUE(IsOk(Compress(request, format)));
    Buffer reply = *pair.stub.CallRaw(kSayHello, std::move(request), {.compression = compression});
    ASSERT_TRUE(IsOk(Decompress(reply, format, 100)));
    EXPECT_EQ(reply.ToString(), Body("text"));
  }
}

TEST(GrpcCall, OneWayCallsRunThoughTheirSenderLeavesAtOnce) {
  constexpr int kCalls = 50;
  std::atomic<int> ran = 0;
  GrpcPair pair(Handle([&](ServerContext& context, const HelloRequest&, HelloReply&) {
    SleepFor(10ms);
    if (context.one_way() && !context.IsCancelled()) ++ran;
    return Status();
  }));
  // Past the first window, so that some wait in the client.
  const HelloRequest request = Hello(std::string(100'000, 'x'));
  for (int call = 0; call < kCalls; ++call) ASSERT_TRUE(IsOk(pair.client().one_way().SayHello(request)));
  ASSERT_TRUE(IsOk(pair.caller->Stop()));
  EXPECT_TRUE(Eventually([&] { return ran == kCalls; })) << ran;
}

// The standard services, over each protocol.
class StandardServices : public testing::TestWithParam<std::string> {
 protected:
  static constexpr std::string_view kCheck = "/grpc.health.v1.Health/Check";
  // A HealthCheckResponse. The request is written as a HelloRequest is.
  static std::string State(char number) { return {'\x08', number}; }
  static GrpcPair Start(ServiceConfig entry = {}, std::shared_ptr<Service> service = Echo()) {
    return GrpcPair(std::move(service), std::move(entry), {}, ModelKind::kFiberV2, GetParam());
  }
  static std::string Check(const GrpcPair& pair, std::string_view service) {
    const Result<Buffer> reply = pair.stub.CallRaw(kCheck, Buffer(Body(std::string(service))));
    return reply.ok() ? reply->ToString() : std::string(StatusCodeName(reply.status().code()));
  }
};
INSTANTIATE_TEST_SUITE_P(, StandardServices, testing::Values("grpc", "trpc"),
                         [](const auto& info) { return info.param; });

TEST_P(StandardServices, HealthFollowsTheProgramAndItsStopping) {
  const GrpcPair pair = Start({.dispatch = Dispatch::kService});
  EXPECT_EQ(Check(pair, ""), State(1));
  EXPECT_EQ(Check(pair, Greeter::kName), State(1));
  EXPECT_EQ(Check(pair, "later"), "NOT_FOUND");
  const auto watch = pair.stub.OpenReader<Buffer>("/grpc.health.v1.Health/Watch", Hello("later"));
  EXPECT_EQ(Next(watch), State(3));
  // A watcher holds up no call of a service whose calls run in turn.
  EXPECT_EQ(Text(pair.client().SayHello(Hello("hi"))), "hi");
  pair.server->SetHealth("later", true);
  EXPECT_EQ(Next(watch), State(1));
  pair.server->SetHealth(Greeter::kName, false);
  EXPECT_EQ(Check(pair, Greeter::kName), State(2));
  EXPECT_TRUE(pair.server->IsHealthy() && !pair.server->IsHealthy(Greeter::kName));
  EXPECT_TRUE(IsOk(pair.server->Stop()));
  EXPECT_EQ(Next(watch), State(2));
  EXPECT_TRUE(Is(watch.Finish(), StatusCode::kUnavailable, "stopping"));
  EXPECT_FALSE(pair.server->IsHealthy());
}

TEST_P(StandardServices, ReflectionDescribesWhatIsServed) {
  const GrpcPair pair = Start();
  ReflectionClient reflection(pair.stub);
  const Result<std::vector<std::string>> names = reflection.ListServices();
  ASSERT_TRUE(IsOk(names.status()));
  EXPECT_THAT(*names, ElementsAre("grpc.health.v1.Health", "grpc.reflection.v1.ServerReflection",
                                  "grpc.reflection.v1alpha.ServerReflection", Greeter::kName));
  for (const std::string& name : *names) EXPECT_TRUE(IsOk(reflection.FindService(name).status()));
  const google::protobuf::MethodDescriptor& method = *(*reflection.FindService(Greeter::kName))->method(0);
  EXPECT_EQ(method.input_type()->field(0)->full_name(), "trpc.test.helloworld.HelloRequest.msg");
  EXPECT_TRUE(Is(reflection.FindService("no.Such").status(), StatusCode::kNotFound, "no.Such"));
  EXPECT_TRUE(Is(reflection.FindService("trpc.test.helloworld.HelloReply").status(), StatusCode::kNotFound));
  EXPECT_TRUE(Is(reflection.FindService(std::string(100'000, '.')).status(), StatusCode::kUnknown, "over 1024"));
}

TEST_P(StandardServices, AreLeftOutWhenTurnedOffOrReplaced) {
  const GrpcPair bare = Start({.health_service = false, .reflection = false});
  EXPECT_EQ(Check(bare, ""), "UNIMPLEMENTED");
  EXPECT_TRUE(Is(ReflectionClient(bare.stub).ListServices().status(), StatusCode::kUnimplemented));

  auto own = std::make_shared<RawService>("own");
  own->On(std::string(kCheck), [](ServerContext&, const Buffer&, Buffer& reply) {
    reply.Append("own");
    return Status();
  });
  EXPECT_EQ(Check(Start({}, own), ""), "own");
}

}  // namespace
}  // namespace trpc::test
