// What a call carries, the styles of making and handling one, and its errors.

#include <atomic>
#include <random>
#include <stdexcept>
#include <thread>
#include <vector>

#include "test/trpc/rpc/fixture.h"
#include "trpc/codec/wire_code.h"
#include "trpc/runtime/spawn.h"
#include "trpc/runtime/sync/event.h"
#include "trpc/runtime/timeout.h"

namespace trpc::test {
namespace {

using namespace std::chrono_literals;

class CallTest : public RpcTest {};
TRPC_ON_EVERY_MODEL(CallTest);

std::string RandomLetters(size_t size) {
  std::minstd_rand random(size);
  std::string letters(size, ' ');
  for (char& letter : letters) letter = static_cast<char>('a' + random() % 26);
  return letters;
}

TEST_P(CallTest, AnswersOverIpv4) {
  const Pair pair = StartPair(Echo());
  EXPECT_EQ(pair.address().family(), AF_INET);
  EXPECT_EQ(Text(pair.client.SayHello(Hello("hi"))), "hi");
  EXPECT_EQ(Text(pair.client.SayHello(Hello(""))), "");
}

TEST_P(CallTest, AnswersOverIpv6) {
  if (!internal::Listen(*Address::FromIp("::1", 0)).ok()) GTEST_SKIP() << "this machine has no ::1";
  const Pair pair = StartPair(Echo(), {.ip = "::1"});
  EXPECT_EQ(pair.address().family(), AF_INET6);
  EXPECT_EQ(Text(pair.client.SayHello(Hello("hi"))), "hi");
}

TEST_P(CallTest, AnswersOverAUnixSocketAndRemovesItsFile) {
  const TemporaryFolder folder;
  const Pair pair = StartPair(Echo(), {.unix_path = folder / "socket"});
  EXPECT_EQ(Text(pair.client.SayHello(Hello("hi"))), "hi");
  EXPECT_EQ(Text(pair.client.SayHello(Hello("big:3000000"))).size(), 3'000'000U);
  EXPECT_TRUE(IsOk(pair.server->Stop()));
  EXPECT_FALSE(std::filesystem::exists(folder / "socket"));
}

TEST_P(CallTest, ContextDescribesTheCall) {
  const auto server = StartServer(Handle([](ServerContext& context, auto&, HelloReply& reply) {
    EXPECT_EQ(context.method(), kSayHello);
    EXPECT_FALSE(context.one_way());
    EXPECT_FALSE(context.IsCancelled());
    EXPECT_TRUE(context.peer().ToString().starts_with("127.0.0.1:"));
    reply.set_msg(std::string(context.caller()));
    return Status();
  }));
  Config config = MakeConfig(GetParam());
  config.server.app = "shop";
  config.server.server = "cart";
  const std::unique_ptr<App> caller = *App::Create(std::move(config));
  EXPECT_EQ(Text(ConnectTo<Greeter>(*caller, *server->address()).SayHello({})), "trpc.shop.cart");
}

TEST_P(CallTest, MetadataTravelsBothWaysEvenWithAnError) {
  const Pair pair = StartPair(Handle([](ServerContext& context, const HelloRequest& request, auto&) {
    context.reply_metadata().Add("seen", context.metadata().Find("key").value_or("nothing"));
    return request.msg() == "fail" ? Status::Application(7, "no") : Status();
  }));
  const std::string binary("a\0\xff\n", 4);
  ReplyExtras extras;
  EXPECT_TRUE(pair.client.SayHello({}, {.metadata = {{"key", binary}}, .reply_extras = &extras}).ok());
  EXPECT_EQ(extras.metadata.Find("seen"), binary);
  EXPECT_FALSE(pair.client.async().SayHello(Hello("fail"), {.reply_extras = &extras}).Get().ok());
  EXPECT_EQ(extras.metadata.Find("seen"), "nothing");
}

TEST_P(CallTest, AttachmentsTravelBothWays) {
  const Pair pair = StartPair(Echo());
  for (const size_t size : {1, 2049, 1'000'000, 0}) {
    const std::string bytes = RandomLetters(size);
    ReplyExtras extras;
    EXPECT_EQ(Text(pair.client.SayHello(Hello("hi"), {.attachment = Buffer(bytes), .reply_extras = &extras})), "hi");
    EXPECT_TRUE(extras.attachment == bytes) << size;
  }
}

TEST_P(CallTest, JsonIsAnsweredInJson) {
  const Pair pair = StartPair(Echo());
  RawPeer peer(pair.address());
  peer.Queue({.format = {.content_type = ContentType::kJson}, .id = 1, .method = kSayHello}, R"({"msg": "hi"})");
  Frame reply;
  ASSERT_TRUE(peer.Flush() && peer.Receive(reply));
  EXPECT_EQ(reply.format.content_type, ContentType::kJson);
  EXPECT_EQ(reply.body.ToString(), R"({"msg":"hi"})");
}

TEST_P(CallTest, EveryFormatRoundTrips) {
  std::atomic<Compression> compression_seen{};
  std::atomic<ContentType> type_seen{};
  const Pair pair = StartPair(Handle([&](ServerContext& context, const HelloRequest& request, HelloReply& reply) {
    compression_seen = context.format().compression;
    type_seen = context.format().content_type;
    reply.set_msg(request.msg());
    return Status();
  }));
  using enum Compression;
  for (const std::string& msg : {std::string(), RandomLetters(70'000)}) {
    for (const ContentType type : {ContentType::kProtobuf, ContentType::kJson}) {
      for (const auto compression : {kNone, kGzip, kSnappy, kZlib, kSnappyFramed, kSnappyBlock, kLz4Frame, kLz4Block}) {
        const auto reply = pair.client.SayHello(Hello(msg), {.content_type = type, .compression = compression});
        EXPECT_TRUE(Text(reply) == msg) << static_cast<int>(compression) << " " << reply.status();
        EXPECT_EQ(compression_seen, compression);
        EXPECT_EQ(type_seen, type);
      }
    }
  }
}

TEST_P(CallTest, LargeMessagesShareAConnectionWithSmallOnes) {
  const Pair pair = StartPair(Echo());
  const std::string piece = RandomLetters(90'001);
  std::string large;
  for (int i = 0; i < 100; ++i) large += piece;
  const std::vector<std::string> messages = {large, "a", large.substr(1, 300'000), "b", large.substr(2), "c"};
  std::vector<Future<Result<HelloReply>>> replies;
  replies.reserve(messages.size());
  for (const std::string& msg : messages) replies.push_back(pair.client.async().SayHello(Hello(msg)));
  for (size_t i = 0; i < messages.size(); ++i) EXPECT_TRUE(Text(std::move(replies[i]).Get()) == messages[i]) << i;
}

TEST_P(CallTest, ThreadsAndTasksEachGetTheirOwnReplies) {
  const Pair pair = StartPair(Echo());
  const auto call_many = [&pair](int caller) {
    for (int i = 0; i < 100; ++i) {
      const std::string msg = std::to_string(caller) + "/" + std::to_string(i);
      ASSERT_EQ(Text(pair.client.SayHello(Hello(msg))), msg);
    }
  };
  std::vector<Future<>> tasks;
  std::vector<std::jthread> threads;
  for (int i = 0; i < 4; ++i) {
    threads.emplace_back(call_many, i);
    tasks.push_back(Spawn(*pair.caller->runtime(), [&call_many, i] { call_many(-1 - i); }));
  }
  for (Future<>& task : tasks) std::move(task).Get();
}

TEST_P(CallTest, HandlerOnTheOnlyWorkerCallsItsOwnServer) {
  std::optional<Greeter::Client> self;
  const auto service = Handle([&self](auto&, const HelloRequest& request, HelloReply& reply) {
    if (request.msg().size() == 5) {
      reply.set_msg(request.msg());
    } else {
      reply.set_msg(Text(self->SayHello(Hello(request.msg() + "x"))));
    }
    return Status();
  });
  const auto app = StartServer(service, {}, 1);
  self = ConnectTo<Greeter>(*app, *app->address());
  EXPECT_EQ(Text(self->SayHello({})), "xxxxx");
}

TEST_P(CallTest, ContinuationsRunWhereTheyWereAttached) {
  const Pair pair = StartPair(Echo());
  const auto chain = [&pair] {
    return pair.client.async().SayHello(Hello("a")).Then([&pair, home = std::this_thread::get_id()](const auto& first) {
      EXPECT_TRUE(IsFiber() || IsActor() || std::this_thread::get_id() == home);
      return pair.client.async().SayHello(Hello(Text(first) + "b"));
    });
  };
  for (int i = 0; i < 20; ++i) EXPECT_EQ(Text(Spawn(*pair.caller->runtime(), chain).Get()), "ab");
}

TEST_P(CallTest, ContinuationAttachedOnAPlainThreadMayMakeABlockingCall) {
  const Pair pair = StartPair(Echo());
  auto chained = pair.client.async().SayHello(Hello("sleep:1000")).Then([&pair](const Result<HelloReply>& first) {
    return pair.client.SayHello(Hello("after " + Text(first)));
  });
  EXPECT_EQ(Text(std::move(chained).Get()), "after sleep:1000");
}

TEST_P(CallTest, AsyncCallKeepsNothingOfItsArguments) {
  const Pair pair = StartPair(Echo());
  const Stub stub = *pair.caller->OpenStub({.target = pair.address().ToString(), .timeout = kPatience});
  auto method = std::make_unique<std::string>(kSayHello);
  Future<Result<HelloReply>> reply = stub.CallAsync<HelloReply>(*method, Hello("hi"), {.metadata = {{"a", "b"}}});
  method->assign(method->size(), '?');
  method.reset();
  EXPECT_EQ(Text(std::move(reply).Get()), "hi");
}

class AwaitingProxy final : public Greeter::AsyncService {
 public:
  explicit AwaitingProxy(Greeter::Client backend) : backend_(std::move(backend)) {}

  Future<Status> SayHello(ServerContext& context, const HelloRequest& request, HelloReply& reply) override {
    const Result<HelloReply> first = co_await backend_.async().SayHello(request, context.Child());
    if (!first.ok()) co_return first.status();
    if (first->msg() == "throw later") throw std::runtime_error("after a wait");
    reply.set_msg(first->msg() + Text(co_await backend_.async().SayHello(Hello("!"), context.Child())));
    co_return Status();
  }

 private:
  Greeter::Client backend_;
};

TEST_P(CallTest, CoroutineHandlerAwaitsItsCalls) {
  const auto backend = StartServer(Echo());
  const Pair proxy = StartProxy(
      *backend->address(), [](Greeter::Client client) { return std::make_shared<AwaitingProxy>(std::move(client)); },
      1);
  EXPECT_EQ(Text(proxy.client.SayHello(Hello("hi"))), "hi!");
  EXPECT_EQ(proxy.client.SayHello(Hello("fail:9")).status().app_code(), 9);
  EXPECT_TRUE(Is(proxy.client.SayHello(Hello("throw later")).status(), StatusCode::kInternal, "threw"));
}

Future<std::string> AwaitWithBracedOptions(Greeter::Client client, Buffer attachment, std::stop_token token) {
  ReplyExtras extras;
  const Metadata metadata = {{"key", std::string(100, 'v')}};
  std::string texts = Text(co_await client.async().SayHello(Hello("a")));
  texts += Text(co_await client.async().SayHello(Hello("b"), {.timeout = kPatience}));
  texts += Text(co_await client.async().SayHello(
      Hello("c"), {.cancellation = token, .metadata = metadata, .attachment = attachment, .reply_extras = &extras}));
  co_return texts + extras.attachment.ToString() + attachment.ToString();
}

// GCC 12.2 destroys the members of such temporaries twice.
TEST_P(CallTest, AwaitedCallsTakeBracedOptions) {
  const Pair pair = StartPair(Echo());
  const std::stop_source source;
  for (int i = 0; i < 10; ++i) {
    const auto calls = [&] { return AwaitWithBracedOptions(pair.client, Buffer("+"), source.get_token()); };
    EXPECT_EQ(Spawn(*pair.server->runtime(), calls).Get(), "abc++");
  }
}

// A call that its handler has left for the test to finish.
struct Deferred {
  std::shared_ptr<Service> service() {
    return HandleAsync([this](ServerContext& its_context, const HelloRequest& its_request, HelloReply& its_reply) {
      context = &its_context;
      request = &its_request;
      reply = &its_reply;
      Future<Status> future = promise.GetFuture();
      started.Set();
      return future;
    });
  }

  ServerContext* context = nullptr;
  const HelloRequest* request = nullptr;
  HelloReply* reply = nullptr;
  Promise<Status> promise;
  Event started;
};

TEST_P(CallTest, AsyncHandlerFinishesLaterFromAnotherThread) {
  Deferred call;
  const Pair pair = StartPair(call.service());
  Future<Result<HelloReply>> reply = pair.client.async().SayHello(Hello("hi"));
  ASSERT_TRUE(call.started.WaitFor(kPatience));
  EXPECT_FALSE(reply.WaitFor(5ms));
  call.reply->set_msg(call.request->msg() + " later");
  call.promise.SetValue(Status());
  EXPECT_EQ(Text(std::move(reply).Get()), "hi later");
}

TEST_P(CallTest, AsyncHandlerKeepsItsArgumentsPastAReset) {
  Deferred call;
  const auto server = StartServer(call.service());
  RawPeer peer(*server->address());
  ASSERT_TRUE(peer.Send(kSayHello, Body("hi")) && call.started.WaitFor(kPatience));
  peer.Reset();
  EXPECT_TRUE(Eventually([&] { return call.context->IsCancelled(); }));
  EXPECT_EQ(call.request->msg(), "hi");
  EXPECT_EQ(call.context->method(), kSayHello);
  call.reply->set_msg("nobody reads this");
  call.promise.SetValue(Status());
  EXPECT_TRUE(IsOk(server->Stop()));
}

TEST_P(CallTest, BrokenPromiseFailsTheCall) {
  Deferred call;
  const Pair pair = StartPair(call.service());
  Future<Result<HelloReply>> reply = pair.client.async().SayHello({});
  ASSERT_TRUE(call.started.WaitFor(kPatience));
  call.promise = {};
  EXPECT_TRUE(Is(std::move(reply).Get().status(), StatusCode::kInternal));
}

TEST_P(CallTest, AsyncHandlerThatThrowsOrGivesNoFutureFailsOnlyItsCall) {
  const Pair pair = StartPair(HandleAsync([](auto&, const HelloRequest& request, auto&) -> Future<Status> {
    if (request.msg() == "throw") throw std::runtime_error("at once");
    if (request.msg() == "empty") return {};
    return Delay(1ms).Then([] { return Status(); });
  }));
  EXPECT_TRUE(Is(pair.client.SayHello(Hello("throw")).status(), StatusCode::kInternal));
  EXPECT_TRUE(Is(pair.client.SayHello(Hello("empty")).status(), StatusCode::kInternal));
  EXPECT_TRUE(IsOk(pair.client.SayHello({}).status()));
}

TEST_P(CallTest, EveryStatusCodeArrivesWithItsMessage) {
  const Pair pair = StartPair(Handle([](auto&, const HelloRequest& request, auto&) {
    return Status(static_cast<StatusCode>(std::stoi(request.msg())), "because " + request.msg()).WithNotRun();
  }));
  for (int code = 1; code <= static_cast<int>(StatusCode::kUnauthenticated); ++code) {
    const Status status = pair.client.SayHello(Hello(std::to_string(code))).status();
    EXPECT_EQ(status.code(), static_cast<StatusCode>(code));
    EXPECT_EQ(status.message(), "because " + std::to_string(code));
    EXPECT_FALSE(status.not_run()) << "a handler cannot say that it did not run";
  }
}

TEST_P(CallTest, ApplicationErrorArrivesWithoutTheReply) {
  const Pair pair = StartPair(Echo());
  ReplyExtras extras;
  const auto reply = pair.client.SayHello(Hello("fail:-42"), {.attachment = Buffer("bytes"), .reply_extras = &extras});
  EXPECT_EQ(Text(reply), "application error -42: requested failure");
  EXPECT_TRUE(extras.attachment.empty());
}

TEST_P(CallTest, ExceptionTextStaysOnTheServer) {
  const Pair pair = StartPair(Echo());
  const Result<HelloReply> reply = pair.client.SayHello(Hello("throw"));
  EXPECT_EQ(Text(reply), "INTERNAL: the handler threw an exception");
  EXPECT_EQ(reply.status().wire_code(), wire_code::kServerException);
  EXPECT_EQ(Text(pair.client.SayHello(Hello("hi"))), "hi");
}

TEST_P(CallTest, MissingServiceMethodAndHandlerAreToldApart) {
  struct Bare final : Greeter::Service {};
  const Pair pair = StartPair(std::make_shared<Bare>());
  const Stub stub = *pair.caller->OpenStub({.target = pair.address().ToString(), .timeout = kPatience});
  const Status no_service = stub.CallRaw("/other.Service/SayHello", {}).status();
  EXPECT_TRUE(Is(no_service, StatusCode::kUnimplemented, "/other.Service/SayHello: no such service"));
  EXPECT_EQ(no_service.wire_code(), wire_code::kNoService);
  const Status no_method = stub.CallRaw("/trpc.test.helloworld.Greeter/Other", {}).status();
  EXPECT_TRUE(Is(no_method, StatusCode::kUnimplemented, "Greeter/Other: no such method"));
  EXPECT_EQ(no_method.wire_code(), wire_code::kNoMethod);
  EXPECT_TRUE(Is(pair.client.SayHello({}).status(), StatusCode::kUnimplemented, "SayHello"));
}

TEST_P(CallTest, UnreadableRequestFailsOnlyItsCall) {
  const Pair pair = StartPair(Echo());
  const Stub stub = *pair.caller->OpenStub({.target = pair.address().ToString(), .timeout = kPatience});
  for (const CallOptions& options : {CallOptions{}, CallOptions{.content_type = ContentType::kJson},
                                     CallOptions{.compression = Compression::kGzip}}) {
    const Status status = stub.CallRaw(kSayHello, Buffer("\xff\xff\xff"), options).status();
    EXPECT_EQ(status.wire_code(), wire_code::kServerDecode) << status;
  }
  EXPECT_EQ(stub.CallRaw(kSayHello, Buffer(Body("hi")))->ToString(), Body("hi"));
}

TEST_P(CallTest, OversizedMetadataFailsOnlyItsCall) {
  const std::string huge(70'000, 'x');
  const Pair pair = StartPair(EchoOrHold([&huge](ServerContext& context) { context.reply_metadata().Add("k", huge); }));
  const Status unsent = pair.client.SayHello({}, {.metadata = {{"k", huge}}}).status();
  EXPECT_EQ(unsent.wire_code(), wire_code::kClientEncode) << unsent;
  EXPECT_TRUE(unsent.not_run());
  EXPECT_EQ(pair.client.SayHello(Hello("hold")).status().wire_code(), wire_code::kServerEncode);
  EXPECT_EQ(Text(pair.client.SayHello(Hello("hi"))), "hi");
}

}  // namespace
}  // namespace trpc::test
