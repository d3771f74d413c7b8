#include "trpc/runtime/buffer.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <random>
#include <thread>
#include <vector>

namespace trpc {
namespace {

// A buffer, and the string that it must always equal.
struct Twin {
  Buffer buffer;
  std::string text;
};

class RandomEdits {
 public:
  explicit RandomEdits(unsigned seed) : random_(seed) {
    for (char& byte : source_) byte = static_cast<char>(random_());
  }

  // `other` may be `twin`.
  void Apply(Twin& twin, Twin& other) {
    auto& [buffer, text] = twin;
    const size_t size = UpTo(text.size());
    switch (UpTo(12)) {
      case 0:
      case 1: {
        const std::string_view bytes = Bytes();
        buffer.Append(bytes);
        text += bytes;
        break;
      }
      case 2: {
        const std::string_view bytes = Bytes();
        const std::span<char> room = buffer.Reserve(bytes.size());
        ASSERT_GE(room.size(), bytes.size());
        std::ranges::copy(bytes, room.begin());
        const size_t used = UpTo(bytes.size());
        buffer.Commit(used);
        text += bytes.substr(0, used);
        break;
      }
      case 3:
        buffer.Skip(size);
        text.erase(0, size);
        break;
      case 4:
        buffer.Link(other.buffer);
        text += other.text;
        break;
      case 5: {
        const size_t offset = UpTo(text.size() - size);
        other = {buffer.Sub(offset, size), text.substr(offset, size)};
        break;
      }
      case 6:
        twin = other;
        break;
      case 7:
        buffer.Compact();
        break;
      case 8: {
        std::string scratch(size, '\0');
        ASSERT_EQ(buffer.Peek(scratch), text.substr(0, size));
        const size_t offset = UpTo(text.size() - size);
        buffer.CopyTo(scratch, offset);
        ASSERT_EQ(scratch, text.substr(offset, size));
        break;
      }
      default:
        if (&twin != &other) Move(twin, size, other);
    }
  }

  // Often one of the two ends, where the mistakes are.
  size_t UpTo(size_t most) {
    if (most > 20 && random_() % 3 == 0) return random_() % 2 == 0 ? 0 : most;
    return random_() % (most + 1);
  }

 private:
  void Move(Twin& from, size_t size, Twin& to) {
    const size_t way = UpTo(3);
    if (way == 0) from.buffer.TakeInto(size, to.buffer);
    if (way == 1) to.buffer.Link(std::move(from.buffer));
    if (way == 2) to.buffer.Append(std::move(from.buffer));
    if (way == 3) to = {std::move(from.buffer), ""};
    const size_t moved = way == 0 ? size : from.text.size();
    to.text += from.text.substr(0, moved);
    from.text.erase(0, moved);
  }

  std::string_view Bytes() { return std::string_view(source_).substr(UpTo(1000), UpTo(UpTo(3) == 0 ? 5000 : 60)); }

  std::minstd_rand random_;
  std::string source_ = std::string(6000, '\0');
};

TEST(Buffer, BehavesLikeAStringUnderRandomEdits) {
  for (unsigned seed = 1; seed <= 20; ++seed) {
    RandomEdits edits(seed);
    std::array<Twin, 3> twins;
    for (int step = 0; step < 1500; ++step) {
      Twin& edited = twins[edits.UpTo(2)];
      edits.Apply(edited, twins[edits.UpTo(2)]);
      for (Twin& twin : twins) {
        ASSERT_TRUE(twin.buffer == twin.text) << "seed " << seed << ", step " << step;
        const auto slices = twin.buffer.slices();
        for (size_t i = 0; i + 1 < slices.size(); ++i) ASSERT_NE(slices[i].size(), 0U);
        if (twin.text.size() > 100'000) twin = {};
      }
    }
  }
}

TEST(Buffer, LinksToItselfWithRoomReserved) {
  Buffer buffer("abc");
  buffer.Reserve(1000);
  buffer.Link(buffer);
  EXPECT_EQ(buffer.ToString(), "abcabc");
}

TEST(Buffer, PartsShareMemoryAndOutliveTheWhole) {
  Buffer whole("hello world");
  const char* const bytes = whole.front().data();
  Buffer hello = whole.Take(5);
  const Buffer world = whole.Sub(1, 5);
  hello.Append("!");
  EXPECT_EQ(whole.ToString(), " world");
  whole.Clear();
  EXPECT_EQ(hello.front().data(), static_cast<const void*>(bytes));
  EXPECT_EQ(world.front().data(), static_cast<const void*>(bytes + 6));
  EXPECT_EQ(hello.ToString() + world.ToString(), "hello!world");
}

TEST(Buffer, HoldsNothingOnceRead) {
  Buffer buffer("abc");
  buffer.Skip(3);
  EXPECT_TRUE(buffer.slices().empty());
  buffer.Append("abc");
  EXPECT_EQ(buffer.Take(3).ToString(), "abc");
  EXPECT_TRUE(buffer.slices().empty());
}

TEST(Buffer, ManySmallWritesTakeFewSlices) {
  Buffer buffer;
  for (int i = 0; i < 100'000; ++i) buffer.Append("0123456789");
  EXPECT_LT(buffer.slices().size(), 20U);
}

TEST(Buffer, CompactLetsGoOfALargeBlock) {
  const Buffer large(std::string(100'000, 'x'));
  Buffer small = large.Sub(0, 10);
  Buffer most = large.Sub(0, 90'000);
  small.Compact();
  most.Compact();
  EXPECT_NE(small.front().data(), static_cast<const void*>(large.front().data()));
  EXPECT_EQ(most.front().data(), static_cast<const void*>(large.front().data()));
}

TEST(Buffer, SharedBlocksMayBeReadAndReleasedOnAnyThread) {
  const std::string text(3000, 'x');
  std::vector<std::vector<Buffer>> shares(3);
  for (int i = 0; i < 500; ++i) {
    const Buffer buffer(text);
    for (std::vector<Buffer>& share : shares) share.push_back(buffer);
  }
  std::vector<std::jthread> threads;
  threads.reserve(shares.size());
  for (std::vector<Buffer>& share : shares) {
    threads.emplace_back([&] {
      for (Buffer& buffer : share) EXPECT_TRUE(buffer.Take(buffer.size()) == text);
    });
  }
}

TEST(BufferDeathTest, ReadingPastTheEndAborts) {
  Buffer buffer("abc");
  EXPECT_DEATH(buffer.Skip(4), "past the end");
  EXPECT_DEATH(buffer.Sub(2, 2), "past the end");
}

}  // namespace
}  // namespace trpc
