#include "examples/chat/chat.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <array>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "test/support/tlv_peer.h"

namespace chat {
namespace {

using trpc::test::TlvPeer;
using trpc::test::TlvText;

class ChatTest : public trpc::test::EveryModel {
 protected:
  void SetUp() override {
    ASSERT_TRUE(Serve(*app_).ok());
    ASSERT_TRUE(app_->Start().ok());
  }

  TlvPeer Join(const std::string& name, const std::string& room) {
    TlvPeer peer(*app_);
    peer.SendMessage(kJoin, name + "@" + room);
    EXPECT_EQ(peer.Next(), TlvText(kJoined, name));
    return peer;
  }

  const std::unique_ptr<trpc::App> app_ = *trpc::App::Create(trpc::test::MakeConfig(GetParam(), {.protocol = "tlv"}));
};
TRPC_ON_EVERY_MODEL(ChatTest);

TEST_P(ChatTest, MembersHearTheirOwnRoomOnly) {
  TlvPeer ann = Join("ann", "red");
  TlvPeer cat = Join("cat", "blue");
  TlvPeer bob = Join("bob", "red");
  EXPECT_EQ(ann.Next(), TlvText(kJoined, "bob"));
  bob.SendMessage(kSay, "hello");
  EXPECT_EQ(ann.Next(), TlvText(kSaid, "bob: hello"));
  EXPECT_EQ(bob.Next(), TlvText(kSaid, "bob: hello"));

  bob.SendMessage(kJoin, "bob@blue");
  EXPECT_EQ(ann.Next(), TlvText(kLeft, "bob"));
  EXPECT_EQ(cat.Next(), TlvText(kJoined, "bob"));
}

TEST_P(ChatTest, SpeechSentWithTheJoinWaitsForIt) {
  TlvPeer ann(*app_);
  ann.QueueMessage(kJoin, "ann@red");
  ann.SendMessage(kSay, "first");
  EXPECT_EQ(ann.Next(), TlvText(kJoined, "ann"));
  EXPECT_EQ(ann.Next(), TlvText(kSaid, "ann: first"));
}

TEST_P(ChatTest, LostConnectionLeavesAndFreesItsName) {
  TlvPeer ann = Join("ann", "red");
  Join("bob", "red").Reset();
  EXPECT_EQ(ann.Next(), TlvText(kJoined, "bob"));
  EXPECT_EQ(ann.Next(), TlvText(kLeft, "bob"));
  Join("bob", "red");
}

TEST_P(ChatTest, EmptiedRoomOpensAgain) {
  TlvPeer ann = Join("ann", "red");
  for (int visit = 0; visit < 20; ++visit) {
    ann.SendMessage(kJoin, "ann@red");
    ASSERT_EQ(ann.Next(), TlvText(kJoined, "ann"));
  }
}

TEST_P(ChatTest, RefusalsSayWhy) {
  const TlvPeer ann = Join("ann", "red");
  TlvPeer other(*app_);
  other.SendMessage(kJoin, "ann@red");
  EXPECT_EQ(other.Next(), TlvText(kRefused, "the name is taken"));
  other.SendMessage(kSay, "hello");
  EXPECT_EQ(other.Next(), TlvText(kRefused, "join a room first"));
  for (const char* seat : {"", "bob", "@red", "bob@", "b: b@red"}) {
    other.SendMessage(kJoin, seat);
    EXPECT_TRUE(other.Next().starts_with(TlvText(kRefused, "write name@room"))) << seat;
  }
}

TEST_P(ChatTest, EveryoneSeesABusyRoomInOneOrder) {
  constexpr size_t kMembers = 4;
  constexpr int kLines = 300;
  std::deque<TlvPeer> members;
  for (size_t member = 0; member < kMembers; ++member) {
    const std::string name = std::to_string(member);
    members.push_back(Join(name, "red"));
    for (size_t earlier = 0; earlier < member; ++earlier) ASSERT_EQ(members[earlier].Next(), TlvText(kJoined, name));
  }
  for (TlvPeer& member : members) {
    for (int line = 0; line < kLines; ++line) member.QueueMessage(kSay, std::to_string(line));
    ASSERT_TRUE(member.Flush());
  }
  std::array<int, kMembers> next_line{};
  for (size_t heard = 0; heard < kMembers * kLines; ++heard) {
    const std::string event = members.front().Next();
    const auto speaker = static_cast<size_t>(event.at(TlvText(kSaid, "").size()) - '0');
    ASSERT_EQ(event, TlvText(kSaid, fmt::format("{}: {}", speaker, next_line.at(speaker)++)));
    for (size_t member = 1; member < kMembers; ++member) ASSERT_EQ(members[member].Next(), event);
  }
}

TEST_P(ChatTest, StopsWithMembersConnected) {
  TlvPeer ann = Join("ann", "red");
  EXPECT_TRUE(app_->Stop().ok());
  EXPECT_TRUE(ann.WaitForClose());
}

}  // namespace
}  // namespace chat
