#include <benchmark/benchmark.h>
#include <google/protobuf/wrappers.pb.h>

#include <string>

#include "trpc/codec/body.h"
#include "trpc/codec/compression.h"
#include "trpc/codec/tlv/protocol.h"
#include "trpc/codec/trpc/protocol.h"

namespace trpc {
namespace {

// Frames per read or write, as on a busy connection.
constexpr int kBatch = 64;
constexpr std::string_view kBody =
    "\x0a\x0a"
    "0123456789";

FrameHead Request() {
  return {.id = 100'000,
          .timeout = std::chrono::seconds(1),
          .method = "/trpc.test.helloworld.Greeter/SayHello",
          .caller = "trpc.test.client",
          .callee = "trpc.test.helloworld.Greeter"};
}

void EncodeBatch(Codec& codec, const FrameHead& head, Frame& frame, Buffer& output) {
  static_cast<FrameHead&>(frame) = head;
  for (int i = 0; i < kBatch; ++i) {
    frame.body.Clear();
    frame.body.Append(kBody);
    TRPC_CHECK(codec.Encode(frame, output).ok(), "cannot encode");
  }
}

// Includes filling the body.
void Encode(benchmark::State& state, const std::unique_ptr<Codec>& codec, const FrameHead& head) {
  Frame frame;
  while (state.KeepRunningBatch(kBatch)) {
    Buffer output;
    EncodeBatch(*codec, head, frame, output);
    benchmark::DoNotOptimize(output);
  }
}
BENCHMARK_CAPTURE(Encode, TrpcRequest, TrpcProtocol().NewClientCodec({}), Request());
BENCHMARK_CAPTURE(Encode, TrpcReply, TrpcProtocol().NewServerCodec({}), FrameHead{.id = 100'000});
BENCHMARK_CAPTURE(Encode, Tlv, TlvProtocol().NewServerCodec({}), FrameHead{.method = "1"});

// Includes clearing the frame.
void Decode(benchmark::State& state, const Protocol& protocol, bool on_server, const FrameHead& head) {
  const std::unique_ptr<Codec> server = protocol.NewServerCodec({});
  const std::unique_ptr<Codec> client = protocol.NewClientCodec({});
  Codec& reader = on_server ? *server : *client;
  Frame frame;
  Buffer written;
  EncodeBatch(on_server ? *client : *server, head, frame, written);
  const Buffer received(written.ToString());
  while (state.KeepRunningBatch(kBatch)) {
    Buffer input = received;
    for (int i = 0; i < kBatch; ++i) {
      frame.Clear();
      TRPC_CHECK(*reader.Decode(input, frame), "cannot decode");
    }
  }
}
BENCHMARK_CAPTURE(Decode, TrpcRequest, TrpcProtocol(), true, Request());
BENCHMARK_CAPTURE(Decode, TrpcReply, TrpcProtocol(), false, FrameHead{.id = 100'000});
BENCHMARK_CAPTURE(Decode, Tlv, TlvProtocol(), true, FrameHead{.method = "1"});

void WriteAndReadBody(benchmark::State& state, ContentType content_type) {
  google::protobuf::BytesValue message;
  message.set_value(std::string(state.range(0), 'x'));
  google::protobuf::BytesValue read;
  BodyFormat format{.content_type = content_type};
  while (state.KeepRunning()) {
    Buffer body;
    read.Clear();
    TRPC_CHECK(WriteBody(message, format, body).ok() && ReadBody(body, format, SIZE_MAX, read).ok(), "bad body");
  }
  state.SetBytesProcessed(state.iterations() * state.range(0));
}
BENCHMARK_CAPTURE(WriteAndReadBody, Protobuf, ContentType::kProtobuf)->Arg(10)->Arg(1 << 10)->Arg(1 << 20);
BENCHMARK_CAPTURE(WriteAndReadBody, Json, ContentType::kJson)->Arg(10)->Arg(1 << 10);

void CompressAndDecompress(benchmark::State& state, Compression compression) {
  Buffer body;
  for (int i = 0; body.size() < 16 << 10; ++i) body.Append("player " + std::to_string(i * i) + " has joined; ");
  BodyFormat format{.compression = compression};
  while (state.KeepRunning()) {
    TRPC_CHECK(Compress(body, format).ok() && Decompress(body, format, SIZE_MAX).ok(), "bad body");
  }
  state.SetBytesProcessed(state.iterations() * static_cast<int64_t>(body.size()));
}
BENCHMARK_CAPTURE(CompressAndDecompress, Gzip, Compression::kGzip);
BENCHMARK_CAPTURE(CompressAndDecompress, SnappyBlock, Compression::kSnappyBlock);
BENCHMARK_CAPTURE(CompressAndDecompress, SnappyFramed, Compression::kSnappyFramed);
BENCHMARK_CAPTURE(CompressAndDecompress, Lz4Frame, Compression::kLz4Frame);
BENCHMARK_CAPTURE(CompressAndDecompress, Lz4Block, Compression::kLz4Block);

}  // namespace
}  // namespace trpc
