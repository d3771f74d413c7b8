// The HTTP codecs with buffers alone: what they decode does not depend on how the bytes arrive.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <memory>
#include <random>
#include <string>
#include <string_view>

#include "trpc/codec/http/protocol.h"

namespace trpc {
namespace {

constexpr std::string_view kRequests =
    "POST /a.B/C HTTP/1.1\r\nHost: h\r\nKey: value\r\nContent-Length: 3\r\n\r\none\r\n"
    "POST /a.B/D HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n1;a=\"b\"\r\nt\r\n02\r\nwo\r\n0\r\nT: "
    "1\r\n\r\n"
    "POST /a.B/E HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n";
constexpr std::string_view kEvents =
    "HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
    "14\r\n: ping\n\ndata:1\r\ndata\r\n1b\r\n: 2\r\n\r\ndata: 3\r\revent: end\n\r\n1\r\n\n\r\n0\r\n\r\n";

// Gives `codec` the bytes `step` at a time, answers each request, and lists the frames and the statuses sent.
std::string Transcript(Codec& codec, std::string_view bytes, size_t step) {
  std::string frames;
  Buffer input;
  Buffer output;
  for (; !bytes.empty(); bytes.remove_prefix(std::min(step, bytes.size()))) {
    input.Link(Buffer(bytes.substr(0, step)));
    for (Frame frame; !input.empty() || codec.state().has_frames; frame.Clear()) {
      const Result<bool> decoded = codec.Decode(input, frame);
      if (!decoded.ok()) return frames + "error";
      if (!*decoded) break;
      if (frame.kind == Frame::Kind::kWindow) continue;
      frames += fmt::format("{}[{}{}]", frame.method, frame.body.ToString(), frame.metadata.Find("key").value_or(""));
      if (frame.kind == Frame::Kind::kUnary) std::ignore = codec.Encode(frame, output);
    }
  }
  return codec.state().retiring ? frames + "closed" : frames;
}

std::string ServerTranscript(std::string_view bytes, size_t step) {
  return Transcript(*HttpProtocol().NewServerCodec({}), bytes, step);
}

std::string ClientTranscript(std::string_view bytes, size_t step) {
  const std::unique_ptr<Codec> codec = HttpProtocol().NewClientCodec({});
  Buffer output;
  for (const Frame::Kind kind : {Frame::Kind::kOpen, Frame::Kind::kData}) {
    Frame frame;
    static_cast<FrameHead&>(frame) = {.kind = kind,
                                      .shape = CallShape::kServerStream,
                                      .format = {.content_type = ContentType::kJson},
                                      .method = "/a.B/C"};
    EXPECT_TRUE(codec->Encode(frame, output).ok());
  }
  return Transcript(*codec, bytes, step);
}

TEST(HttpCodecTest, MessagesMayBeSplitAnywhere) {
  for (size_t step = 1; step <= kRequests.size(); ++step) {
    ASSERT_EQ(ServerTranscript(kRequests, step), "/a.B/C[onevalue]/a.B/D[two]/a.B/E[]") << step;
    ASSERT_EQ(ClientTranscript(kEvents, step), "[][1\n2][3][]") << step;
  }
}

TEST(HttpCodecTest, DamagedMessagesAreJudgedAlikeHoweverTheyAreSplit) {
  constexpr std::string_view kNoise = "\r\n\r\n \t:;=\",019af-\xff";
  std::mt19937 random(GTEST_FLAG_GET(random_seed));
  for (int round = 0; round < 2000; ++round) {
    const bool server = round % 4 != 0;
    std::string bytes(server ? kRequests : kEvents);
    for (size_t edits = 1 + random() % 2; edits > 0; --edits) {
      const size_t at = random() % bytes.size();
      const size_t erased = random() % 3;
      const size_t added = random() % 2;
      bytes.replace(at, erased, added, kNoise[random() % kNoise.size()]);
    }
    const auto transcript = server ? ServerTranscript : ClientTranscript;
    ASSERT_EQ(transcript(bytes, bytes.size()), transcript(bytes, 1 + random() % 9)) << testing::PrintToString(bytes);
  }
}

}  // namespace
}  // namespace trpc
