// Deadlines and cancellation, and what passes along a chain of calls.

#include <atomic>
#include <random>
#include <stop_token>
#include <vector>

#include "benchmarks/forward_service.h"
#include "test/trpc/rpc/fixture.h"
#include "trpc/codec/wire_code.h"
#include "trpc/runtime/sync/event.h"

namespace trpc::test {
namespace {

using namespace std::chrono_literals;

std::shared_ptr<Service> Forward(Greeter::Client backend) {
  return std::make_shared<helloworld::ForwardService>(std::move(backend));
}

// Replies with the minutes that its call has left.
std::shared_ptr<Service> TellTimeLeft() {
  return Handle([](ServerContext& context, auto&, HelloReply& reply) {
    const auto left = std::chrono::ceil<std::chrono::minutes>(context.deadline() - Clock::now() - 1s);
    reply.set_msg(context.deadline() == kNever ? "never" : std::to_string(left.count()) + " min");
    return Status();
  });
}

class DeadlineTest : public RpcTest {};
TRPC_ON_EVERY_MODEL(DeadlineTest);

TEST_P(DeadlineTest, TimeoutEndsTheCallAndItsLateReplyReachesNoOther) {
  Event release;
  const Pair pair = StartPair(EchoOrHold([&](auto&) { release.Wait(); }), {.disable_request_timeout = true});
  const TimePoint start = Clock::now();
  const Status status = pair.client.SayHello(Hello("hold"), {.timeout = 30ms}).status();
  EXPECT_GE(Clock::now() - start, 30ms);
  EXPECT_TRUE(Is(status, StatusCode::kDeadlineExceeded, "trpc.test.helloworld.Greeter/SayHello: no reply within"));
  EXPECT_EQ(status.wire_code(), wire_code::kClientTimeout);
  auto next = pair.client.async().SayHello(Hello("sleep:20000"));
  release.Set();
  EXPECT_EQ(Text(std::move(next).Get()), "sleep:20000");
}

TEST_P(DeadlineTest, ShortTimeoutFiresBehindALongOne) {
  Event release;
  const Pair pair = StartPair(EchoOrHold([&](auto&) { release.Wait(); }));
  auto patient = pair.client.async().SayHello(Hello("hold"));
  EXPECT_EQ(Text(pair.client.SayHello(Hello("hi"))), "hi");
  EXPECT_TRUE(Is(pair.client.SayHello(Hello("hold"), {.timeout = 10ms}).status(), StatusCode::kDeadlineExceeded));
  release.Set();
  EXPECT_EQ(Text(std::move(patient).Get()), "hold");
}

TEST_P(DeadlineTest, HandlerSeesTheEarliestLimit) {
  const Pair pair = StartPair(TellTimeLeft(), {}, {.timeout = 10min});
  EXPECT_EQ(Text(pair.client.SayHello({})), "10 min");
  EXPECT_EQ(Text(pair.client.SayHello({}, {.timeout = 20min})), "20 min");
  EXPECT_EQ(Text(pair.client.SayHello({}, {.deadline = After(5min)})), "5 min");
  EXPECT_EQ(Text(pair.client.SayHello({}, {.deadline = After(50min)})), "10 min");
  EXPECT_EQ(Text(pair.client.SayHello({}, {.timeout = Duration::max()})), "never");

  const Pair capped = StartPair(TellTimeLeft(), {.timeout = 3min}, {.timeout = 0ms});
  EXPECT_EQ(Text(capped.client.SayHello({})), "3 min");
  EXPECT_EQ(Text(capped.client.SayHello({}, {.timeout = 2min})), "2 min");
  EXPECT_EQ(Text(StartPair(TellTimeLeft(), {.disable_request_timeout = true}).client.SayHello({})), "never");
}

TEST_P(DeadlineTest, ServiceTimeoutReplacesALateReply) {
  const Pair pair = StartPair(Echo(), {.timeout = 5ms});
  const Status status = pair.client.SayHello(Hello("sleep:20000")).status();
  EXPECT_TRUE(Is(status, StatusCode::kDeadlineExceeded, "the service's timeout"));
  EXPECT_EQ(status.wire_code(), wire_code::kServerTimeout);
}

TEST_P(DeadlineTest, CallThatIsOverBeforeItStartsIsNotSent) {
  std::atomic<int> calls = 0;
  const Pair pair = StartPair(EchoOrHold([&](auto&) { ++calls; }));
  const Status late = pair.client.SayHello(Hello("hold"), {.deadline = Clock::now()}).status();
  EXPECT_TRUE(Is(late, StatusCode::kDeadlineExceeded) && late.not_run());
  std::stop_source source;
  source.request_stop();
  const Status cancelled =
      pair.client.async().SayHello(Hello("hold"), {.cancellation = source.get_token()}).Get().status();
  EXPECT_TRUE(Is(cancelled, StatusCode::kCancelled) && cancelled.not_run());
  EXPECT_EQ(Text(pair.client.SayHello(Hello("hi"))), "hi");
  EXPECT_EQ(calls, 0);
}

TEST_P(DeadlineTest, DeadlinePassesDownAChain) {
  const auto backend = StartServer(TellTimeLeft());
  const auto patiently = [](const Greeter::Client& client) {
    return Handle([client](ServerContext& context, const HelloRequest& request, HelloReply& reply) {
      CallOptions options = context.Child();
      options.timeout = 30min;
      reply.set_msg(Text(client.SayHello(request, options)));
      return Status();
    });
  };
  const Pair middle = StartProxy(*backend->address(), patiently);
  const Pair front = StartProxy(middle.address(), patiently);
  EXPECT_EQ(Text(front.client.SayHello({}, {.timeout = 7min})), "7 min");
  EXPECT_EQ(Text(front.client.SayHello({}, {.timeout = 50min})), "30 min");
}

TEST_P(DeadlineTest, ChildInheritsMetadataButNoCredentials) {
  const auto backend = StartServer(Handle([](ServerContext& context, auto&, HelloReply& reply) {
    for (const auto [key, value] : context.metadata()) reply.mutable_msg()->append(key).append("=").append(value);
    return Status();
  }));
  const Pair proxy = StartProxy(*backend->address(), Forward);
  const Metadata metadata = {{"Authorization", "a"}, {"trace", "7"}, {"cookie", "b"}, {"proxy-authorization", "c"}};
  EXPECT_EQ(Text(proxy.client.SayHello({}, {.metadata = metadata})), "trace=7");
}

// A proxy's handler that waits for a backend, and what it has seen once that call has ended.
struct ChildCall {
  auto maker() {
    return [this](const Greeter::Client& backend) {
      return Handle([this, backend](ServerContext& context, const HelloRequest& request, auto&) {
        status = backend.SayHello(request, context.Child()).status();
        was_cancelled = context.IsCancelled();
        token_stopped = context.cancellation().stop_requested();
        ended.Set();
        return status;
      });
    };
  }

  Status status;
  bool was_cancelled = false;
  bool token_stopped = false;
  Event ended;
};

TEST_P(DeadlineTest, ChildCallEndsAtItsParentsDeadline) {
  RawServer silent;
  silent.Listen();
  ChildCall child;
  const Pair proxy = StartProxy(silent.address(), child.maker());
  RawPeer peer(proxy.address());
  peer.Queue({.id = 1, .timeout = 300ms, .method = kSayHello}, "");
  Frame reply;
  ASSERT_TRUE(peer.Flush() && peer.Receive(reply) && child.ended.WaitFor(kPatience));
  EXPECT_EQ(reply.status.wire_code(), wire_code::kCallerDeadline);
  EXPECT_EQ(child.status.wire_code(), wire_code::kInheritedDeadline) << child.status;
  EXPECT_TRUE(child.was_cancelled);
  EXPECT_FALSE(child.token_stopped);
}

TEST_P(DeadlineTest, ChildCallEndsWhenTheCallerResets) {
  RawServer silent;
  silent.Listen();
  ChildCall child;
  const Pair proxy = StartProxy(silent.address(), child.maker());
  RawPeer peer(proxy.address());
  ASSERT_TRUE(peer.Send(kSayHello, ""));
  RawPeer backend = silent.Accept();
  ASSERT_TRUE(backend.Receive());
  peer.Reset();
  ASSERT_TRUE(child.ended.WaitFor(kPatience));
  EXPECT_TRUE(Is(child.status, StatusCode::kCancelled));
  EXPECT_TRUE(child.was_cancelled && child.token_stopped);
}

TEST_P(DeadlineTest, TokenCancelsOnlyItsOwnCalls) {
  Event started;
  Event release;
  const Pair pair = StartPair(EchoOrHold([&](auto&) {
    started.Set();
    release.Wait();
  }));
  std::stop_source source;
  auto cancelled = pair.client.async().SayHello(Hello("hold"), {.cancellation = source.get_token()});
  ASSERT_TRUE(started.WaitFor(kPatience));
  auto other = pair.client.async().SayHello(Hello("hold"));
  source.request_stop();
  const Status status = std::move(cancelled).Get().status();
  EXPECT_TRUE(Is(status, StatusCode::kCancelled));
  EXPECT_FALSE(status.not_run());
  release.Set();
  EXPECT_EQ(Text(std::move(other).Get()), "hold");
}

TEST_P(DeadlineTest, RepliesRacingDeadlinesAndCancellationsEndEachCallOnce) {
  const Pair pair = StartPair(Echo(), {.disable_request_timeout = true});
  std::minstd_rand random(1);
  for (int round = 0; round < 30; ++round) {
    std::stop_source source;
    std::vector<std::pair<std::string, Future<Result<HelloReply>>>> calls;
    for (int i = 0; i < 30; ++i) {
      const std::string msg = "sleep:" + std::to_string(random() % 3000) + " #" + std::to_string(round * 30 + i);
      const CallOptions options{.timeout = i % 5 == 0 ? Duration(kPatience) : 2ms,
                                .cancellation = i % 5 == 1 ? source.get_token() : std::stop_token()};
      calls.emplace_back(msg, pair.client.async().SayHello(Hello(msg), options));
    }
    calls[2].second.Wait();
    source.request_stop();
    for (size_t i = 0; i < calls.size(); ++i) {
      const Result<HelloReply> reply = std::move(calls[i].second).Get();
      if (reply.ok() || i % 5 == 0) {
        EXPECT_EQ(Text(reply), calls[i].first);
      } else if (i % 5 != 1 || reply.status().code() != StatusCode::kCancelled) {
        EXPECT_TRUE(Is(reply.status(), StatusCode::kDeadlineExceeded));
      }
    }
  }
}

TEST_P(DeadlineTest, RelayedStatusNamesNoAddress) {
  RawServer backend;
  const Pair proxy = StartProxy(backend.address(), Forward);
  const Result<HelloReply> refused = proxy.client.SayHello({});
  EXPECT_EQ(Text(refused), "UNAVAILABLE: Connection refused");
  EXPECT_FALSE(refused.status().not_run());

  backend.Listen();
  const Pair second = StartProxy(backend.address(), Forward);
  auto dropped = second.client.async().SayHello({});
  EXPECT_TRUE(backend.Accept().Receive());
  EXPECT_EQ(Text(std::move(dropped).Get()), "UNAVAILABLE: the server closed the connection");
}

TEST_P(DeadlineTest, RelayedOverloadDoesNotSayThatTheProxyNeverRan) {
  RawServer overloaded;
  overloaded.Listen();
  ChildCall child;
  const Pair proxy = StartProxy(overloaded.address(), child.maker());
  auto reply = proxy.client.async().SayHello({});
  RawPeer backend = overloaded.Accept();
  for (uint32_t attempt = 0; attempt < ClientConfig().max_attempts; ++attempt) {
    Frame refusal;
    refusal.id = backend.Receive().value().id;
    refusal.status = Status(StatusCode::kResourceExhausted, "overloaded").WithNotRun();
    backend.Queue(refusal);
    ASSERT_TRUE(backend.Flush());
  }
  ASSERT_TRUE(child.ended.WaitFor(kPatience));
  EXPECT_TRUE(child.status.not_run());
  const Status relayed = std::move(reply).Get().status();
  EXPECT_TRUE(Is(relayed, StatusCode::kResourceExhausted, "overloaded"));
  EXPECT_FALSE(relayed.not_run());
  EXPECT_NE(relayed.wire_code(), wire_code::kServerOverload);
}

}  // namespace
}  // namespace trpc::test
