#include "trpc/runtime/sync/channel.h"

#include <array>
#include <atomic>
#include <string>

#include "test/runtime/sync/parties.h"

namespace trpc::test {
namespace {

TEST(ChannelBufferTest, HoldsItsCapacityInOrder) {
  Channel<std::string> channel(2);
  const std::string first = "a";
  EXPECT_EQ(channel.TryReceive(), std::nullopt);
  EXPECT_TRUE(channel.TrySend(first));
  EXPECT_TRUE(channel.TrySend("b"));
  EXPECT_FALSE(channel.TrySend("refused"));
  EXPECT_EQ(channel.size(), 2U);
  EXPECT_EQ(channel.TryReceive(), "a");
  EXPECT_TRUE(channel.TrySend("c"));
  EXPECT_EQ(channel.TryReceive(), "b");
  EXPECT_EQ(channel.TryReceive(), "c");
}

TEST(ChannelBufferTest, WhatWasSentOutlastsTheClose) {
  Channel<int> channel(2);
  EXPECT_TRUE(channel.Send(1));
  channel.Close();
  EXPECT_FALSE(channel.Send(2));
  EXPECT_TRUE(channel.closed());
  EXPECT_FALSE(channel.drained());
  EXPECT_EQ(channel.Receive(), 1);
  EXPECT_TRUE(channel.drained());
  EXPECT_EQ(channel.Receive(), std::nullopt);
}

TEST(ChannelBufferTest, UnreceivedValuesEndWithTheChannel) {
  const auto value = std::make_shared<int>();
  EXPECT_TRUE(Channel<std::shared_ptr<int>>(1).Send(value));
  EXPECT_EQ(value.use_count(), 1);
}

class ChannelTest : public PartiesTest {
 protected:
  // Four senders and four receivers, whose timeouts race their transfers.
  static void ExpectEachValueOnceAndInOrder(size_t capacity) {
    constexpr size_t kSenders = 4;
    constexpr size_t kValues = 200;
    Channel<std::unique_ptr<size_t>> channel(capacity);
    std::atomic<size_t> senders_left = kSenders;
    std::vector<std::atomic<int>> received(kSenders * kValues);

    const auto send = [&](size_t sender, Dice dice) {
      for (size_t i = 0; i < kValues; ++i) {
        auto value = std::make_unique<size_t>((sender * kValues) + i);
        // NOLINTNEXTLINE(bugprone-use-after-move): a failed send leaves the value.
        while (!channel.SendFor(std::move(value), dice.OneIn(4) ? Duration::max() : dice.Timeout())) dice.Dawdle();
        dice.Dawdle();
      }
      if (--senders_left == 0) channel.Close();
    };
    const auto receive = [&](Dice dice) {
      std::array<size_t, kSenders> latest{};
      for (; !channel.drained(); dice.Dawdle()) {
        const auto value = dice.OneIn(4) ? channel.Receive() : channel.ReceiveFor(dice.Timeout());
        if (!value) continue;
        EXPECT_LE(std::exchange(latest.at(**value / kValues), **value), **value);
        ++received.at(**value);
      }
    };
    RunMixed(2 * kSenders, [&](size_t party) { party < kSenders ? send(party, Dice(party)) : receive(Dice(party)); });
    for (const std::atomic<int>& count : received) ASSERT_EQ(count, 1);
  }
};
TRPC_ON_EVERY_MODEL(ChannelTest);

TEST_P(ChannelTest, WaitingSendersKeepTheirOrder) {
  for (const size_t capacity : {0, 1}) {
    Channel<char> channel(capacity);
    std::string order;
    const auto send = [&](char value) { return [&, value] { EXPECT_TRUE(channel.Send(value)); }; };
    RunInTurn({send('a'), send('b'), send('c'), [&] {
                 while (const std::optional<char> value = channel.TryReceive()) order += *value;
               }});
    EXPECT_EQ(order, "abc");
  }
}

TEST_P(ChannelTest, WithoutCapacityASendNeedsAReceiver) {
  Channel<int> channel(0);
  EXPECT_FALSE(channel.TrySend(0));
  RunInTurn({[&] { EXPECT_EQ(channel.Receive(), 1); }, [&] { EXPECT_EQ(channel.ReceiveFor(kLong), 2); },
             [&] {
               EXPECT_TRUE(channel.TrySend(1));
               EXPECT_TRUE(channel.TrySend(2));
               EXPECT_FALSE(channel.SendUntil(3, After(kShort)));
               EXPECT_EQ(channel.ReceiveUntil(After(kShort)), std::nullopt);
             }});
}

TEST_P(ChannelTest, CloseEndsWaitsAndSendersKeepTheirValues) {
  Channel<std::unique_ptr<int>> full(0);
  Channel<int> empty(1);
  const Party send = [&] {
    auto value = std::make_unique<int>();
    EXPECT_FALSE(full.Send(std::move(value)));
    EXPECT_NE(value, nullptr);  // NOLINT(bugprone-use-after-move)
  };
  const Party receive = [&] { EXPECT_EQ(empty.Receive(), std::nullopt); };
  RunInTurn({send, send, receive, receive, [&] {
               full.Close();
               empty.Close();
               EXPECT_FALSE(full.Receive().has_value());
             }});
}

TEST_P(ChannelTest, DeliversEachValueOnceWithoutCapacity) { ExpectEachValueOnceAndInOrder(0); }

TEST_P(ChannelTest, DeliversEachValueOnceThroughATinyBuffer) { ExpectEachValueOnceAndInOrder(2); }

TEST_P(ChannelTest, MayBeDestroyedOnceTheLastValueIsReceived) {
  DestroyAfterEachWait([] { return std::make_unique<Channel<int>>(1); },
                       [](Channel<int>& channel) { EXPECT_TRUE(channel.Send(7)); },
                       [](Channel<int>& channel) { EXPECT_EQ(channel.Receive(), 7); });
}

}  // namespace
}  // namespace trpc::test
