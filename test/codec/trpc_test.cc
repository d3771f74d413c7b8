#include <google/protobuf/struct.pb.h>
#include <google/protobuf/util/json_util.h>
#include <google/protobuf/wrappers.pb.h>
#include <gtest/gtest.h>

#include <fstream>
#include <iterator>
#include <sstream>
#include <vector>

#include "test/codec/bytes.h"
#include "trpc/codec/body.h"
#include "trpc/codec/trpc/protocol.h"
#include "trpc/codec/wire_code.h"

namespace trpc::test {
namespace {

using namespace std::chrono_literals;
using Kind = Frame::Kind;
using enum StatusCode;

// Every field that travels, so that two frames can be compared.
std::string Describe(const Frame& frame) {
  std::ostringstream out;
  out << static_cast<int>(frame.kind) << " one_way=" << frame.one_way << " id=" << frame.id
      << " version=" << frame.codec_state << " window=" << frame.window << " timeout=" << frame.timeout.count()
      << " type=" << static_cast<int>(frame.format.content_type)
      << " encoding=" << static_cast<int>(frame.format.compression) << " method=" << frame.method
      << " caller=" << frame.caller << " callee=" << frame.callee << " status=" << frame.status;
  for (const auto [key, value] : frame.metadata) out << " [" << key << "=" << value << "]";
  for (const auto [key, value] : frame.trailers) out << " {" << key << "=" << value << "}";
  out << " body=" << frame.body.ToString() << " attachment=" << frame.attachment.ToString();
  return out.str();
}

std::string Unary(std::string_view header, std::string_view rest = "") {
  const size_t total = 16 + header.size() + rest.size();
  std::string bytes = FromHex("0930 0000 00000000 0000 00000000 00 00");
  bytes[7] = static_cast<char>(total);
  bytes[9] = static_cast<char>(header.size());
  return bytes.append(header).append(rest);
}

Frame FullRequest() {
  Frame frame;
  frame.one_way = true;
  frame.id = 0xfedcba98;
  frame.codec_state = 7;
  frame.timeout = 1500ms;
  frame.method = "/test.Service/Method";
  frame.caller = "caller";
  frame.callee = "callee";
  frame.format = {ContentType::kJson, Compression::kLz4Block};
  frame.metadata = {{"key", "value"}, {"empty", ""}, {"", "nameless"}, {"long", RandomBytes(200)}};
  frame.body = Buffer("body");
  frame.attachment = Buffer("attachment");
  return frame;
}

Frame Of(Kind kind, Status status = {}) {
  Frame frame;
  frame.kind = kind;
  frame.id = 0x10065;
  frame.status = std::move(status);
  return frame;
}

class TrpcCodec : public ::testing::Test {
 protected:
  static constexpr size_t kLimit = 100'000;

  static std::string Encode(Codec& codec, Frame frame) {
    Buffer output;
    EXPECT_TRUE(IsOk(codec.Encode(frame, output)));
    return output.ToString();
  }
  // The result lasts until the next call.
  Frame& Decode(Codec& codec, Buffer input) {
    frame_.Clear();
    const Result<bool> decoded = codec.Decode(input, frame_);
    EXPECT_TRUE(decoded.ok() && *decoded) << decoded.status();
    EXPECT_TRUE(input.empty());
    return frame_;
  }
  Frame& Decode(Codec& codec, std::string_view bytes) { return Decode(codec, Buffer(bytes)); }
  Frame& ToServer(const Frame& frame) { return Decode(*server_, Encode(*client_, frame)); }
  Frame& ToClient(const Frame& frame) { return Decode(*client_, Encode(*server_, frame)); }

  static Status Refusal(std::string_view bytes) {
    Buffer input(bytes);
    Frame frame;
    return TrpcProtocol().NewServerCodec({kLimit})->Decode(input, frame).status();
  }

  void ExpectSameWhereverSplit(Codec& codec, std::string_view bytes) {
    const std::string whole = Describe(Decode(codec, bytes));
    const std::string clear = Describe(Frame());
    for (size_t split = 0; split < bytes.size(); ++split) {
      Buffer input(bytes.substr(0, split));
      frame_.Clear();
      const Result<bool> decoded = codec.Decode(input, frame_);
      ASSERT_TRUE(decoded.ok() && !*decoded) << split << ": " << decoded.status();
      ASSERT_EQ(Describe(frame_), clear);
      input.Link(Buffer(bytes.substr(split)));
      ASSERT_EQ(Describe(Decode(codec, std::move(input))), whole) << split;
    }
    EXPECT_EQ(Describe(Decode(codec, InPieces(bytes, 1))), whole);
  }

  const std::unique_ptr<Codec> server_ = TrpcProtocol().NewServerCodec({kLimit});
  const std::unique_ptr<Codec> client_ = TrpcProtocol().NewClientCodec({kLimit});
  Frame frame_;
};

TEST_F(TrpcCodec, RequestKeepsEveryFieldWhereverItIsSplit) {
  EXPECT_EQ(Describe(ToServer(FullRequest())), Describe(FullRequest()));
  ExpectSameWhereverSplit(*server_, Encode(*client_, FullRequest()));
}

TEST_F(TrpcCodec, ReplyKeepsEveryFieldWhereverItIsSplit) {
  Frame reply = Of(Kind::kUnary, Status::Application(-7, "no"));
  reply.format = {ContentType::kRaw, Compression::kGzip};
  reply.metadata = {{"a", "1"}, {"a", "2"}};
  reply.body = Buffer("body");
  reply.attachment = Buffer("attachment");
  EXPECT_EQ(Describe(ToClient(reply)), Describe(reply));
  ExpectSameWhereverSplit(*client_, Encode(*server_, reply));
}

TEST_F(TrpcCodec, ReplyHasItsIdInBothPlacesAndEchoesTheVersion) {
  Frame reply;
  reply.id = 300;
  reply.codec_state = 1;
  reply.body = Buffer("hi");
  EXPECT_EQ(Encode(*server_, reply), FromHex("0930 0000 00000015 0003 0000012c 01 00  18ac02  6869"));
}

TEST_F(TrpcCodec, PipelinedFramesComeOutOneByOne) {
  Buffer wire;
  for (uint32_t id = 0; id < 300; ++id) {
    Frame request;
    request.id = id;
    request.body = Buffer(std::string(id, 'x'));
    ASSERT_TRUE(IsOk(client_->Encode(request, wire)));
  }
  for (uint32_t id = 0; id < 300; ++id) {
    frame_.Clear();
    ASSERT_TRUE(*server_->Decode(wire, frame_));
    EXPECT_EQ(frame_.id, id);
    EXPECT_EQ(frame_.body.size(), id);
  }
  EXPECT_TRUE(wire.empty());
}

TEST_F(TrpcCodec, LargeAttachmentIsNeverCopied) {
  Frame request;
  request.attachment = Buffer(RandomBytes(50'000));
  const char* const bytes = request.attachment.front().data();
  Buffer wire;
  ASSERT_TRUE(IsOk(client_->Encode(request, wire)));
  EXPECT_EQ(Decode(*server_, std::move(wire)).attachment.front().data(), static_cast<const void*>(bytes));
}

TEST_F(TrpcCodec, TimeoutOutOfRangeNeverBecomesNone) {
  Frame request;
  request.timeout = -5ms;
  EXPECT_EQ(ToServer(request).timeout, 1ms);
  request.timeout = std::chrono::milliseconds(int64_t{1} << 32);
  EXPECT_EQ(ToServer(request).timeout.count(), UINT32_MAX);
}

TEST_F(TrpcCodec, UnknownFieldsAreSkipped) {
  const std::string header = FromHex("f80101 fa01026162 f9010102030405060708 fd0101020304 1a0178 1805");
  EXPECT_EQ(Decode(*server_, Unary(header)).id, 5U);
}

TEST_F(TrpcCodec, BadFramesAreRefusedAtTheFirstByteThatShowsIt) {
  struct Case {
    std::string_view hex;
    StatusCode code;
    std::string_view cause;
  };
  for (const auto& [hex, code, cause] : std::vector<Case>{
           {"47", kInvalidArgument, "bad magic 0x47:"},
           {"0931", kInvalidArgument, "bad magic 0x0931:"},
           {"0930 02", kInvalidArgument, "frame type 2"},
           {"0930 0100", kInvalidArgument, "stream frame type 0"},
           {"0930 0105", kInvalidArgument, "stream frame type 5"},
           {"0930 0102 00000020 0001", kInvalidArgument, "header size"},
           {"0930 0000 ffffffff", kResourceExhausted, "4294967295 bytes is over the limit of 100000"},
           {"0930 0000 000186a1", kResourceExhausted, "100001 bytes"},
           {"0930 0000 0000000f", kInvalidArgument, "shorter than its 16 bytes"},
           {"0930 0000 00000011 0008", kInvalidArgument, "shorter than its 24 bytes"},
           {"0930 0000 00001000 0002 00000000 0000 ffff", kInvalidArgument, "not valid protobuf"},
           {"0930 0000 00000020 0003 00000000 0000 60e707", kInvalidArgument, "attachment of 999 bytes"},
           {"0930 0101 00000012 0000 00000001 0000 0a05", kInvalidArgument, "not valid protobuf"},
           {"0930 0103 00000011 0000 00000001 0000 08", kInvalidArgument, "not valid protobuf"},
           {"0930 0104 00000013 0000 00000001 0000 2a01ff", kInvalidArgument, "not valid protobuf"},
       }) {
    const std::string bytes = FromHex(hex);
    EXPECT_TRUE(Fails(Refusal(bytes), code, cause)) << hex;
    EXPECT_TRUE(IsOk(Refusal(bytes.substr(0, bytes.size() - 1)))) << hex;
  }
}

TEST_F(TrpcCodec, MalformedHeadersAreRefused) {
  for (const std::string_view hex :
       {"0001", "18", "1880", "18ffffffffffffffffffff01", "3a0261", "3affffffffffffffffff01", "1b", "1e00000000",
        "190102", "4a020a05", "f8ffffffff0100"}) {
    EXPECT_TRUE(Fails(Refusal(Unary(FromHex(hex), "padding padding")), kInvalidArgument, "not valid protobuf")) << hex;
  }
}

TEST_F(TrpcCodec, DamagedFramesNeverReadOutOfBounds) {
  std::minstd_rand random(1);
  Frame open = FullRequest();
  open.kind = Kind::kOpen;
  open.attachment.Clear();
  int refused = 0;
  for (const std::string& sound : {Encode(*client_, FullRequest()), Encode(*client_, open)}) {
    for (int round = 0; round < 2000; ++round) {
      std::string bytes = sound;
      bytes[2 + random() % 100] = static_cast<char>(random());
      Buffer input(bytes);
      frame_.Clear();
      const Result<bool> decoded = (round % 2 == 0 ? server_ : client_)->Decode(input, frame_);
      refused += decoded.ok() ? 0 : 1;
      ASSERT_LE(frame_.method.size() + frame_.body.size() + frame_.attachment.size(), bytes.size());
    }
  }
  EXPECT_GT(refused, 0);
}

TEST_F(TrpcCodec, UnknownFormatFailsOnlyItsCall) {
  EXPECT_TRUE(Fails(Decode(*server_, Unary(FromHex("1809 508002"), "a")).status, kInvalidArgument, "content type 256"));
  EXPECT_EQ(frame_.id, 9U);
  EXPECT_EQ(frame_.status.wire_code(), wire_code::kServerDecode);
  EXPECT_TRUE(Fails(Decode(*server_, Unary(FromHex("5001"))).status, kInvalidArgument, "content type 1"));
  EXPECT_TRUE(Fails(Decode(*server_, Unary(FromHex("5808"))).status, kInvalidArgument, "content encoding 8"));
  EXPECT_EQ(Decode(*client_, Unary(FromHex("5008"))).status.wire_code(), wire_code::kClientDecode);
  EXPECT_EQ(Decode(*client_, Unary(FromHex("200c 5008"))).status.wire_code(), wire_code::kNoMethod);
}

TEST_F(TrpcCodec, FrameOverALimitWritesNothing) {
  Buffer output("earlier");
  Frame frame;
  frame.body = Buffer(std::string(kLimit - 16, 'x'));
  EXPECT_EQ(ToServer(frame).body.size(), kLimit - 16);
  frame.body.Append("x");
  EXPECT_TRUE(Fails(client_->Encode(frame, output), kResourceExhausted, "100001 bytes"));

  frame.Clear();
  frame.metadata = {{"k", std::string(65535 - 11, 'v')}};
  EXPECT_EQ(Encode(*client_, frame).size(), 16U + 65535);
  frame.id = 1;
  EXPECT_TRUE(Fails(client_->Encode(frame, output), kResourceExhausted, "65535"));
  frame.metadata.Add("more", std::string(100, 'v'));
  EXPECT_TRUE(Fails(server_->Encode(frame, output), kResourceExhausted, "65535"));
  EXPECT_EQ(output.ToString(), "earlier");
}

TEST_F(TrpcCodec, LongErrorMessageIsCutBetweenCharacters) {
  std::string message;
  while (message.size() < 70'000) message += "\u20ac";
  for (const Kind kind : {Kind::kUnary, Kind::kOpen, Kind::kClose}) {
    Frame reply = Of(kind, Status(kNotFound, message).WithAppCode(-1).WithWireCode(-1));
    reply.metadata = {{"k", std::string(1000, 'v')}};
    const Status& status = ToClient(reply).status;
    EXPECT_EQ(status.code(), kNotFound);
    EXPECT_TRUE(message.starts_with(status.message()));
    EXPECT_GT(status.message().size(), 64'000U);
    EXPECT_EQ(status.message().size() % 3, 0U);
  }
}

TEST_F(TrpcCodec, EveryStatusSurvivesTheTrip) {
  for (const Kind kind : {Kind::kUnary, Kind::kOpen, Kind::kClose, Kind::kReset}) {
    for (int code = 1; code <= static_cast<int>(kUnauthenticated); ++code) {
      for (const int32_t app_code : {0, 42, INT32_MIN}) {
        const Frame sent = Of(kind, Status(static_cast<StatusCode>(code), "why").WithAppCode(app_code));
        EXPECT_EQ(Describe(ToClient(sent)), Describe(sent));
        EXPECT_EQ(frame_.status.code(), sent.status.code());
        EXPECT_FALSE(frame_.status.not_run());
      }
    }
  }
}

TEST_F(TrpcCodec, ApplicationErrorHasNoRet) {
  EXPECT_EQ(Encode(*server_, Of(Kind::kUnary, Status::Application(42, ""))).substr(16), FromHex("18e58004 282a"));
}

TEST_F(TrpcCodec, OnlyACallThatWasNotRunSaysSo) {
  Status refused = ToClient(Of(Kind::kUnary, Status(kUnavailable, "draining").WithNotRun())).status;
  EXPECT_EQ(refused.code(), kUnavailable);
  for (const int32_t ret : {wire_code::kServerOverload, wire_code::kServerRateLimited}) {
    if (ret == wire_code::kServerRateLimited) {
      refused = ToClient(Of(Kind::kUnary, Status(kResourceExhausted, "slow").WithWireCode(ret).WithNotRun())).status;
    }
    EXPECT_TRUE(refused.not_run());
    EXPECT_EQ(refused.wire_code(), ret);

    const Status& relayed = ToClient(Of(Kind::kUnary, Status(refused).Relayed())).status;
    EXPECT_FALSE(relayed.not_run());
    EXPECT_GT(relayed.wire_code(), 100);
    EXPECT_EQ(relayed.code(), refused.code());
  }
}

TEST_F(TrpcCodec, MetadataCannotForgeAStatusCode) {
  Frame reply = Of(Kind::kUnary, {kUnknown, "why"});
  reply.metadata = {{"trpc-status-code", "5"}};
  EXPECT_EQ(ToClient(reply).status.code(), kUnknown);
  EXPECT_TRUE(frame_.metadata.empty());
  // ret 21, with a code that does not exist.
  const std::string header = FromHex("2015 4216 0a10") + "trpc-status-code" + FromHex("1202") + "99";
  EXPECT_EQ(Decode(*client_, Unary(header)).status.code(), kDeadlineExceeded);
}

TEST_F(TrpcCodec, StreamFramesSurviveTheTripWhereverSplit) {
  std::vector<Frame> frames = {Of(Kind::kOpen), Of(Kind::kData), Of(Kind::kData), Of(Kind::kWindow), Of(Kind::kClose)};
  frames[0].window = frames[3].window = 65535;
  frames[0].format = {ContentType::kJson, Compression::kZlib};
  frames[0].metadata = frames[4].trailers = {{"k", "v"}};
  frames[1].body = Buffer("message");
  for (Frame& frame : frames) {
    EXPECT_EQ(Describe(ToClient(frame)), Describe(frame));
    if (frame.kind == Kind::kOpen) frame.method = "/a.B/C", frame.caller = "me", frame.callee = "you";
    EXPECT_EQ(Describe(ToServer(frame)), Describe(frame));
    ExpectSameWhereverSplit(*server_, Encode(*client_, frame));
  }
}

TEST_F(TrpcCodec, ResetWithoutACodeIsStillAFailure) {
  EXPECT_EQ(ToServer(Of(Kind::kReset)).kind, Kind::kReset);
  EXPECT_EQ(frame_.status.code(), kCancelled);
}

TEST_F(TrpcCodec, StreamRefusesAnAttachment) {
  Frame data = Of(Kind::kData);
  data.attachment = Buffer("x");
  Buffer output;
  EXPECT_TRUE(Fails(client_->Encode(data, output), kInvalidArgument, "attachment"));
}

// Traffic between tRPC-Cpp's own client and server.
TEST_F(TrpcCodec, CapturesAreReadAndWrittenBackByteForByte) {
  std::ifstream file(TRPC_CAPTURES);
  if (!file) GTEST_SKIP() << "needs the captures in " << TRPC_CAPTURES;
  google::protobuf::ListValue captures;
  const std::string json(std::istreambuf_iterator<char>(file), {});
  ASSERT_TRUE(google::protobuf::util::JsonStringToMessage(json, &captures).ok());
  ASSERT_GT(captures.values_size(), 0);
  for (const auto& capture : captures.values()) {
    const std::string& name = capture.struct_value().fields().at("name").string_value();
    for (const auto& entry : capture.struct_value().fields().at("frames").list_value().values()) {
      const auto& fields = entry.struct_value().fields();
      SCOPED_TRACE(name + ": " + fields.at("decoded").string_value());
      const bool from_client = fields.at("from").string_value() == "client";
      Codec& reader = from_client ? *server_ : *client_;
      const std::string bytes = FromHex(fields.at("hex").string_value());
      ExpectSameWhereverSplit(reader, bytes);

      Frame& frame = Decode(reader, bytes);
      std::string written = Encode(from_client ? *client_ : *server_, frame);
      // tRPC-Cpp leaves a unary frame's fixed id 0, and may give a stream that ended well the message "OK".
      if (frame.kind == Kind::kUnary) written.replace(10, 4, 4, '\0');
      if (frame.kind != Kind::kClose || !bytes.ends_with("OK")) {
        EXPECT_EQ(written, bytes);
      }

      if (name.starts_with("unary") && name != "unary_json") {
        google::protobuf::StringValue message;
        ASSERT_TRUE(IsOk(ReadBody(frame.body, frame.format, kLimit, message)));
        EXPECT_EQ(message.value().substr(0, 5), name.ends_with("empty") ? "" : "hello");
      }
    }
  }
}

}  // namespace
}  // namespace trpc::test
