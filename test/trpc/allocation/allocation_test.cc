// Counts the heap allocations of the whole process, server and client together, by standing in for malloc and its
// relatives. Every form of operator new ends in one of them.

#include <google/protobuf/wrappers.pb.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <functional>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <string_view>

#include "benchmarks/echo_service.h"
#include "test/support/rpc.h"
#include "trpc/runtime/internal/sanitizers.h"
#include "trpc/runtime/internal/trim_pause.h"

namespace {

constinit std::atomic<size_t> allocations = 0;

}  // namespace

// Sanitizers bring an allocator of their own.
#if !TRPC_ASAN && !TRPC_TSAN
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming,
// readability-inconsistent-declaration-parameter-name)
extern "C" {

void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* data, size_t size);
void* __libc_memalign(size_t alignment, size_t size);

void* malloc(size_t size) noexcept {
  ++allocations;
  return __libc_malloc(size);
}
void* calloc(size_t count, size_t size) noexcept {
  ++allocations;
  return __libc_calloc(count, size);
}
void* realloc(void* data, size_t size) noexcept {
  ++allocations;
  return __libc_realloc(data, size);
}
void* aligned_alloc(size_t alignment, size_t size) noexcept {
  ++allocations;
  return __libc_memalign(alignment, size);
}
int posix_memalign(void** data, size_t alignment, size_t size) noexcept {
  *data = aligned_alloc(alignment, size);
  return *data != nullptr ? 0 : ENOMEM;
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming,
// readability-inconsistent-declaration-parameter-name)
#endif

namespace trpc::test {
namespace {

using Number = google::protobuf::UInt64Value;

constexpr std::string_view kNext = "/Counter/Next";
constexpr std::string_view kNextLater = "/Counter/NextLater";
constexpr std::string_view kRelay = "/Counter/Relay";

// Its messages have no string, which protobuf itself would allocate for each new reply.
class Counter final : public Service {
 public:
  Counter()
      : Service("Counter", {Method::Of<&Counter::Next>(std::string(kNext)),
                            Method::Of<&Counter::NextLater>(std::string(kNextLater)),
                            Method::Of<&Counter::Relay>(std::string(kRelay))}) {}

  void set_backend(Stub backend) { backend_ = std::move(backend); }

 private:
  // NOLINTNEXTLINE(readability-convert-member-functions-to-static): a handler is a member function.
  Status Next(ServerContext& /*context*/, const Number& request, Number& reply) {
    reply.set_value(request.value() + 1);
    return {};
  }
  Status Relay(ServerContext& context, const Number& request, Number& reply) {
    return backend_->Call(kNext, request, reply, context.Child());
  }
  Future<Status> NextLater(ServerContext& context, const Number& request, Number& reply) {
    return backend_->CallAsync<Number>(kNext, request, context.Child()).Then([&reply](Result<Number> next) {
      if (next.ok()) reply.set_value(next->value());
      return std::move(next).status();
    });
  }

  std::optional<Stub> backend_;
};

class AllocationTest : public EveryModel {
 protected:
  static constexpr size_t kCalls = 10'000;
  // Pools still grow when a thread first takes part, and message arenas are renewed every several hundred calls.
  static constexpr size_t kAllowed = kCalls / 50;

  void SetUp() override {
    if (internal::kSanitized) GTEST_SKIP() << "sanitizers replace the allocator";
    const auto counter = std::make_shared<Counter>();
    app_ = *App::Create(MakeConfig(GetParam(), {.dispatch = Dispatch::kConcurrent}));
    ASSERT_TRUE(app_->Serve(counter).ok() && app_->Serve(std::make_shared<helloworld::EchoService>()).ok());
    ASSERT_TRUE(app_->Start().ok());
    stub_ = *app_->OpenStub({.target = app_->address()->ToString(), .timeout = kPatience});
    counter->set_backend(*stub_);
  }

  // The allocations of kCalls calls, once the pools have filled. A round makes `calls` of them.
  static size_t CountInSteadyState(size_t calls, const std::function<bool()>& round) {
    size_t count = SIZE_MAX;
    for (int attempt = 0; attempt < 8 && count > kAllowed; ++attempt) {
      const size_t before = allocations;
      for (size_t made = 0; made < kCalls; made += calls) {
        if (!round()) return SIZE_MAX;
      }
      count = allocations - before;
    }
    return count;
  }

  void ExpectNoneFromAThreadOrATask(size_t calls, const std::function<bool()>& round) {
    EXPECT_LE(CountInSteadyState(calls, round), kAllowed) << "from a plain thread";
    RunOn(*app_->runtime(), [&] { EXPECT_LE(CountInSteadyState(calls, round), kAllowed) << "from a task"; });
  }

  void ExpectNoneWithFutures(std::string_view method) {
    std::array<Future<Result<Number>>, 20> replies;
    Number request;
    request.set_value(41);
    ExpectNoneFromAThreadOrATask(replies.size(), [&] {
      for (auto& reply : replies) reply = stub_->CallAsync<Number>(method, request);
      return std::ranges::all_of(replies, [](auto& future) {
        const Result<Number> reply = std::move(future).Get();
        return reply.ok() && reply->value() == 42;
      });
    });
  }

  // On a slow machine, the share of a worker that sits out a few seconds would be freed, and allocated again.
  const internal::TrimPause pause_;
  std::unique_ptr<App> app_;
  std::optional<Stub> stub_;
};
TRPC_ON_EVERY_MODEL(AllocationTest);

TEST_P(AllocationTest, OperatorNewIsCounted) {
  const size_t before = allocations;
  void* volatile plain = ::operator new(8);
  void* volatile aligned = ::operator new(64, std::align_val_t{64});
  EXPECT_GE(allocations - before, 2U);
  ::operator delete(plain);
  ::operator delete(aligned, std::align_val_t{64});
}

TEST_P(AllocationTest, NoneForBlockingCalls) {
  helloworld::HelloRequest request;
  request.set_msg(std::string(32, 'x'));
  helloworld::HelloReply reply;
  const CallOptions options{.metadata = {{"trace", "0123456789abcdef"}}, .attachment = Buffer("attached")};
  ExpectNoneFromAThreadOrATask(1, [&] {
    reply.Clear();
    const Status status = stub_->Call("/trpc.test.helloworld.Greeter/SayHello", request, reply, options);
    return status.ok() && reply.msg() == request.msg();
  });
}

TEST_P(AllocationTest, NoneForFutures) { ExpectNoneWithFutures(kNext); }

TEST_P(AllocationTest, NoneForHandlersThatWaitForACall) { ExpectNoneWithFutures(kRelay); }

TEST_P(AllocationTest, NoneForHandlersThatReturnAFuture) { ExpectNoneWithFutures(kNextLater); }

}  // namespace
}  // namespace trpc::test
