#include "trpc/runtime/net/address.h"

#include <gtest/gtest.h>

#include <string_view>

namespace trpc {
namespace {

using namespace std::string_view_literals;

TEST(AddressTest, TextWithANulIsRefusedRatherThanCutShort) {
  for (const Status& status : {Address::FromIp("127.0.0.1\0x"sv, 1).status(), Address::FromIp("::1\0x"sv, 1).status(),
                               Address::FromUnixPath("a\0b"sv).status(), Address::FromUnixPath("\0b"sv).status(),
                               Address::CheckTarget("127.0.0.1\0x:1"sv), Address::Resolve("127.0.0.1\0x:1"sv).status(),
                               Address::Resolve("unix:a\0b"sv).status()}) {
    EXPECT_EQ(status.code(), StatusCode::kInvalidArgument);
    EXPECT_EQ(status.message(), "an address cannot hold a NUL character");
  }
}

}  // namespace
}  // namespace trpc
