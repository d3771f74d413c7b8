#include <gtest/gtest.h>

#include "test/codec/bytes.h"
#include "trpc/codec/tlv/protocol.h"

namespace trpc::test {
namespace {

class EveryFraming : public ::testing::TestWithParam<TlvFraming> {
 protected:
  static constexpr size_t kLimit = 4096;

  // Message 99999.
  static std::string Header(std::string_view big_endian_length, std::string_view little_endian_length) {
    return GetParam() == TlvFraming::kIdLengthBigEndian ? FromHex("0001869f") + FromHex(big_endian_length)
                                                        : FromHex(little_endian_length) + FromHex("9f860100");
  }

  const std::unique_ptr<Codec> server_ = TlvProtocol(GetParam()).NewServerCodec({kLimit});
  const std::unique_ptr<Codec> client_ = TlvProtocol(GetParam()).NewClientCodec({kLimit});
  const std::string ping_ = Header("00000004", "04000000") + "ping";
  Frame frame_;
};

INSTANTIATE_TEST_SUITE_P(Tlv, EveryFraming,
                         ::testing::Values(TlvFraming::kIdLengthBigEndian, TlvFraming::kLengthIdLittleEndian));

TEST_P(EveryFraming, BothEndsWriteZinxsBytes) {
  for (Codec* codec : {server_.get(), client_.get()}) {
    SetTlvId(frame_, 99999);
    frame_.body = Buffer("ping");
    Buffer output;
    ASSERT_TRUE(IsOk(codec->Encode(frame_, output)));
    EXPECT_EQ(output.ToString(), ping_);
  }
}

TEST_P(EveryFraming, HeartbeatIsAnEmptyMessage99999) {
  Buffer output;
  server_->EncodeHeartbeat(output);
  EXPECT_EQ(output.ToString(), Header("00000000", "00000000"));
}

TEST_P(EveryFraming, MessageIsReadWhereverItIsSplit) {
  for (size_t split = 0; split < ping_.size(); ++split) {
    frame_.Clear();
    Buffer input(ping_.substr(0, split));
    ASSERT_FALSE(*server_->Decode(input, frame_));
    input.Link(Buffer(ping_.substr(split) + "next"));
    ASSERT_TRUE(*server_->Decode(input, frame_));
    EXPECT_EQ(frame_.method, "99999");
    EXPECT_TRUE(frame_.one_way);
    EXPECT_EQ(frame_.format.content_type, ContentType::kRaw);
    EXPECT_EQ(frame_.body.ToString(), "ping");
    EXPECT_EQ(input.ToString(), "next");
  }
}

TEST_P(EveryFraming, PayloadsFromEmptyToTheLimitPassUncopied) {
  for (const size_t size : {size_t{0}, kLimit}) {
    SetTlvId(frame_, UINT32_MAX);
    frame_.body = Buffer(RandomBytes(size));
    const void* const bytes = frame_.body.front().data();
    Buffer wire;
    ASSERT_TRUE(IsOk(server_->Encode(frame_, wire)));
    frame_.Clear();
    ASSERT_TRUE(*client_->Decode(wire, frame_));
    EXPECT_EQ(ParseTlvId(frame_.method), UINT32_MAX);
    EXPECT_EQ(frame_.body.size(), size);
    EXPECT_EQ(frame_.body.front().data(), bytes);
  }
}

TEST_P(EveryFraming, LongPayloadIsRefusedBeforeItArrives) {
  Buffer input(Header("00001001", "01100000"));
  EXPECT_TRUE(Fails(server_->Decode(input, frame_).status(), StatusCode::kResourceExhausted, "4097 bytes"));
}

TEST_P(EveryFraming, WhatTheWireCannotSayWritesNothing) {
  Buffer output;
  for (const std::string_view method : {"", "-1", "1x", "4294967296", "/a.B/C"}) {
    frame_.method = method;
    EXPECT_TRUE(Fails(client_->Encode(frame_, output), StatusCode::kInvalidArgument, "32-bit id")) << method;
  }
  SetTlvId(frame_, 0);
  frame_.attachment = Buffer("x");
  EXPECT_TRUE(Fails(client_->Encode(frame_, output), StatusCode::kInvalidArgument, "attachments"));
  EXPECT_TRUE(output.empty());
}

}  // namespace
}  // namespace trpc::test
