#include "trpc/codec/body.h"

#include <google/protobuf/api.pb.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/wrappers.pb.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "test/codec/bytes.h"
#include "trpc/codec/compression.h"
#include "trpc/codec/internal/protobuf_log.h"

namespace trpc::test {
namespace {

using google::protobuf::BytesValue;
using enum StatusCode;

constexpr size_t kLimit = 10'000'000;
constexpr BodyFormat kJson{.content_type = ContentType::kJson};

Status Read(std::string_view bytes, BodyFormat format, google::protobuf::Message& message) {
  Buffer body = InPieces(bytes, 7);
  return ReadBody(body, format, kLimit, message);
}

TEST(Body, ProtobufOfAnySizeMatchesTheLibraryAndStaysInPooledBlocks) {
  constexpr size_t kBlock = Buffer::kMaxBlockSize;
  for (const size_t size : {size_t{0}, size_t{1}, size_t{5000}, kBlock - 4, kBlock - 3, kBlock + 20, 3 * kBlock}) {
    BytesValue message;
    message.set_value(RandomBytes(size));
    BodyFormat format;
    Buffer body;
    ASSERT_TRUE(IsOk(WriteBody(message, format, body)));
    ASSERT_TRUE(body == message.SerializeAsString()) << size;
    for (const Buffer::Slice& slice : body.slices()) EXPECT_LE(slice.size(), kBlock);
    BytesValue read;
    ASSERT_TRUE(IsOk(ReadBody(body, format, kLimit, read)));
    EXPECT_TRUE(read.value() == message.value()) << size;
  }
}

TEST(Body, ManyFieldsCrossBlocksBothWays) {
  google::protobuf::Api api;
  for (int i = 0; i < 8000; ++i) api.add_methods()->set_name(std::string(i % 90, 'm'));
  Buffer body;
  ASSERT_TRUE(IsOk(WriteBody(api, {}, body)));
  ASSERT_GT(body.slices().size(), 1U);
  google::protobuf::Api read;
  ASSERT_TRUE(IsOk(Read(body.ToString(), {}, read)));
  EXPECT_TRUE(read.SerializeAsString() == api.SerializeAsString());
}

TEST(Body, StringsThatAreNotUtf8DoNotFloodStandardError) {
  testing::internal::CaptureStderr();
  for (int i = 0; i < 1000; ++i) {
    google::protobuf::StringValue message;
    EXPECT_TRUE(Fails(Read(FromHex("0a01 ff"), {}, message), kInvalidArgument, "google.protobuf.StringValue"));
  }
  const std::string written = testing::internal::GetCapturedStderr();
  if (!internal::ThinProtobufLog()) GTEST_SKIP() << "this release of protobuf has no log handler";
  EXPECT_LE(std::ranges::count(written, '\n'), 10);
}

TEST(Body, MalformedInputIsAnInvalidArgument) {
  for (const std::string_view hex : {"ffffff", "0a05 61", "0a09 6161616161616161", "0a06 616161616161 00"}) {
    BytesValue message;
    EXPECT_TRUE(Fails(Read(FromHex(hex), {}, message), kInvalidArgument, "google.protobuf.BytesValue")) << hex;
  }
  for (const std::string& json : {std::string("{"), std::string(R"({"name": {}})"), std::string(100'000, '['),
                                  R"({"methods": ")" + std::string(5000, 'x') + "\"}"}) {
    google::protobuf::Api api;
    const Status status = Read(json, kJson, api);
    EXPECT_TRUE(Fails(status, kInvalidArgument, "not valid JSON")) << json.substr(0, 20);
    EXPECT_LT(status.message().size(), 300U);
  }
}

TEST(Body, MissingRequiredFieldIsAnErrorAndNoLogLine) {
  ::testing::internal::CaptureStderr();
  for (const BodyFormat format : {BodyFormat{}, kJson}) {
    google::protobuf::UninterpretedOption::NamePart message;
    EXPECT_TRUE(Fails(Read("", format, message), kInvalidArgument, "name_part"));
    message.set_name_part("x");
    Buffer body;
    EXPECT_TRUE(Fails(WriteBody(message, format, body), kInternal, "is_extension"));
  }
  google::protobuf::UninterpretedOption::NamePart message;
  EXPECT_EQ(Read(R"({"name_part": "x"})", kJson, message).code(), kInvalidArgument);
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
}

TEST(Body, JsonIgnoresUnknownFieldsAndPrintsDefaults) {
  google::protobuf::SourceContext message;
  Buffer body;
  ASSERT_TRUE(IsOk(WriteBody(message, kJson, body)));
  EXPECT_EQ(body.ToString(), R"({"file_name":""})");
  ASSERT_TRUE(IsOk(Read(R"({"other": [1, {}], "fileName": "a.proto"})", kJson, message)));
  EXPECT_EQ(message.file_name(), "a.proto");
}

TEST(Body, OtherContentTypesAreRefusedByName) {
  BytesValue message;
  Buffer body;
  EXPECT_TRUE(Fails(WriteBody(message, {ContentType::kRaw}, body), kInvalidArgument, "raw"));
  EXPECT_TRUE(Fails(Read("x", {ContentType::kFlatBuffers}, message), kInvalidArgument, "FlatBuffers"));
}

class EveryCompression : public ::testing::TestWithParam<Compression> {
 protected:
  std::string Compressed(std::string_view bytes) const {
    Buffer body = InPieces(bytes, 10'000);
    EXPECT_TRUE(IsOk(Compress(body, format_)));
    return body.ToString();
  }

  BodyFormat format_{.compression = GetParam()};
};

INSTANTIATE_TEST_SUITE_P(, EveryCompression,
                         ::testing::Values(Compression::kGzip, Compression::kSnappy, Compression::kZlib,
                                           Compression::kSnappyFramed, Compression::kSnappyBlock,
                                           Compression::kLz4Frame, Compression::kLz4Block));

TEST_P(EveryCompression, RoundTripsAtExactlyTheLimit) {
  for (const size_t size : {0, 1, 15, 270, 65536, 300'000}) {
    for (const unsigned symbols : {1, 16, 256}) {
      const std::string bytes = RandomBytes(size, symbols);
      const std::string compressed = Compressed(bytes);
      ASSERT_FALSE(compressed.empty());
      if (size > 1000 && symbols == 1) {
        EXPECT_LT(compressed.size(), size / 10);
      }
      Buffer body = InPieces(compressed, size < 1000 ? 1 : 999);
      ASSERT_TRUE(IsOk(Decompress(body, format_, size))) << size;
      ASSERT_TRUE(body == bytes) << size;
      if (size == 0) continue;
      body = Buffer(compressed);
      EXPECT_TRUE(Fails(Decompress(body, format_, size - 1), kResourceExhausted, "limit")) << size;
    }
  }
}

TEST_P(EveryCompression, CarriesAMessage) {
  google::protobuf::SourceContext message;
  message.set_file_name("a.proto");
  format_.content_type = ContentType::kJson;
  Buffer body;
  ASSERT_TRUE(IsOk(WriteBody(message, format_, body)));
  message.Clear();
  ASSERT_TRUE(IsOk(ReadBody(body, format_, SIZE_MAX, message)));
  EXPECT_EQ(message.file_name(), "a.proto");
}

TEST_P(EveryCompression, ReadsAnEmptyBodyAsEmpty) {
  Buffer body;
  EXPECT_TRUE(IsOk(Decompress(body, format_, kLimit)));
  EXPECT_TRUE(body.empty());
}

TEST_P(EveryCompression, RefusesDataThatIsCutOffOrOverlong) {
  const std::string compressed = Compressed(RandomBytes(500, 4));
  for (const std::string& bytes : {compressed.substr(0, compressed.size() - 1), compressed + "x"}) {
    Buffer body(bytes);
    EXPECT_TRUE(Fails(Decompress(body, format_, kLimit), kInvalidArgument, "not valid"));
  }
}

TEST_P(EveryCompression, StaysWithinTheLimitOnDamagedData) {
  const std::string compressed = Compressed(RandomBytes(500, 4));
  std::minstd_rand random(1);
  for (int round = 0; round < 500; ++round) {
    std::string bytes = compressed;
    bytes[random() % bytes.size()] = static_cast<char>(random());
    Buffer body(bytes);
    const bool ok = Decompress(body, format_, 600).ok();
    ASSERT_LE(body.size(), ok ? 600U : 0U);
  }
}

// The checksum is the masked form of CRC-32C's published check value, e3069283.
const std::string kFramedDigits = FromHex("ff060000 734e61507059  010d0000 e5b08ac7") + "123456789";

TEST(Snappy, AnswersInKind) {
  for (const std::string& bytes : {kFramedDigits, FromHex("0920") + "123456789"}) {
    BodyFormat format{.compression = Compression::kSnappy};
    Buffer body(bytes);
    ASSERT_TRUE(IsOk(Decompress(body, format, kLimit)));
    EXPECT_EQ(body.ToString(), "123456789");
    ASSERT_TRUE(IsOk(Compress(body, format)));
    EXPECT_EQ(body.ToString(), bytes);
  }
}

TEST(Snappy, FramedStreamSkipsPaddingAndChecksTheRest) {
  const auto decompress = [](const std::string& bytes) {
    BodyFormat format{.compression = Compression::kSnappyFramed};
    Buffer body(bytes);
    return Decompress(body, format, kLimit).ok() ? body.ToString() : "refused";
  };
  EXPECT_EQ(decompress(kFramedDigits + FromHex("fe020000 0000") + kFramedDigits), "123456789123456789");
  EXPECT_EQ(decompress(kFramedDigits + FromHex("02000000")), "refused");
  EXPECT_EQ(decompress(kFramedDigits.substr(10)), "refused");
  EXPECT_EQ(decompress(kFramedDigits.substr(0, kFramedDigits.size() - 1) + "0"), "refused");
}

TEST(Snappy, ClaimOfFourGibibytesGetsNoMemory) {
  BodyFormat format{.compression = Compression::kSnappyBlock};
  Buffer body(FromHex("ffffffff0f 00 61"));
  Buffer same = body;
  EXPECT_EQ(Decompress(body, format, kLimit).code(), kResourceExhausted);
  EXPECT_EQ(Decompress(same, format, SIZE_MAX).code(), kInvalidArgument);
}

TEST(Gzip, ReadsEveryMember) {
  BodyFormat format{.compression = Compression::kGzip};
  Buffer body("twice ");
  ASSERT_TRUE(IsOk(Compress(body, format)));
  body.Link(body);
  ASSERT_TRUE(IsOk(Decompress(body, format, kLimit)));
  EXPECT_EQ(body.ToString(), "twice twice ");
}

}  // namespace
}  // namespace trpc::test
