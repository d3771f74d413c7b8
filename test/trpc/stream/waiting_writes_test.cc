// One end of a stream, whose connection the test plays, on a clock that the test moves.

#include <gtest/gtest.h>

#include <vector>

#include "test/support/patience.h"
#include "trpc/internal/stream/stream.h"

namespace trpc::internal {
namespace {

using namespace std::chrono_literals;

TEST(WaitingWritesTest, ManyLeaveOneByOneInLinearTime) {
  constexpr int kWrites = 100'000;
  Stream stream({});
  std::vector<Stream::Written> writes(kWrites);
  for (Stream::Written& write : writes) write = stream.Write(Buffer("x"), {.timeout = 1h});
  const TimePoint give_up = After(test::kPatience);
  for (int i = 0; i < kWrites && !HasPassed(give_up); ++i) {
    stream.Grant(1);
    stream.Collect(/*with_messages=*/true);
  }
  EXPECT_TRUE(writes.back().later.ready());
  stream.Cancel();
}

TEST(WaitingWritesTest, OnlyTheTimeoutOfOneThatStillWaitsFailsTheStream) {
  Stream stream({});
  const TimePoint start = Clock::now();
  ASSERT_TRUE(stream.Write(Buffer("x"), {}).queued);
  const Stream::Written hasty = stream.Write(Buffer("x"), {.timeout = 1h});
  const Stream::Written patient = stream.Write(Buffer("x"), {.timeout = 3h});
  stream.Grant(2);
  ASSERT_TRUE(hasty.later.ready() && !patient.later.ready());
  EXPECT_GE(stream.Expire(start + 2h), start + 3h);
  EXPECT_TRUE(stream.status().ok());
  stream.Expire(start + 4h);
  EXPECT_EQ(stream.status().code(), StatusCode::kDeadlineExceeded);
}

}  // namespace
}  // namespace trpc::internal
