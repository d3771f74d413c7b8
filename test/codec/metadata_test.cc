#include "trpc/codec/metadata.h"

#include <gtest/gtest.h>

namespace trpc {
namespace {

std::string Join(const Metadata& metadata) {
  std::string text;
  for (const auto [key, value] : metadata) text.append(key).append("=").append(value).append(";");
  return text;
}

TEST(Metadata, KeepsOrderAndFindsTheLastValue) {
  const Metadata metadata = {{"a", "1"}, {"b", ""}, {"a", std::string_view("\0\xff", 2)}};
  EXPECT_EQ(Join(metadata), std::string("a=1;b=;a=\0\xff;", 12));
  EXPECT_EQ(metadata.Find("a"), std::string_view("\0\xff", 2));
  EXPECT_EQ(metadata.Find("b"), "");
  EXPECT_EQ(metadata.Find("c"), std::nullopt);
}

TEST(Metadata, SetAndEraseCoverEveryValueOfTheKey) {
  Metadata metadata = {{"a", "1"}, {"b", "2"}, {"a", "3"}, {"b", "4"}};
  metadata.Set("a", "5");
  metadata.Set("c", "6");
  EXPECT_EQ(Join(metadata), "b=2;b=4;a=5;c=6;");
  metadata.Erase("b");
  EXPECT_EQ(Join(metadata), "a=5;c=6;");
  metadata.Clear();
  EXPECT_TRUE(metadata.empty());
}

TEST(Metadata, TakesViewsOfItself) {
  Metadata metadata = {{"key", "val"}};
  std::string expected = "key=val;";
  for (int i = 0; i < 50; ++i) {
    const auto [key, value] = *metadata.begin();
    metadata.Add(key, value);
    expected += "key=val;";
  }
  EXPECT_EQ(Join(metadata), expected);
  const auto [key, value] = *metadata.begin();
  metadata.Set(key, value);
  EXPECT_EQ(Join(metadata), "key=val;");
}

}  // namespace
}  // namespace trpc
