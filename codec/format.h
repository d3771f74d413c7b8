#pragma once

#include <cstdint>

namespace trpc {

// How a message is written. The numbers are tRPC's.
enum class ContentType : uint8_t { kProtobuf = 0, kJson = 2, kFlatBuffers = 3, kRaw = 4 };

// How a body is compressed. The numbers are tRPC's.
enum class Compression : uint8_t {
  kNone = 0,
  kGzip = 1,
  // A block to tRPC-Cpp and a framed stream to tRPC-Go. We read both, answer in kind, and otherwise send a block.
  kSnappy = 2,
  kZlib = 3,
  kSnappyFramed = 4,
  kSnappyBlock = 5,
  kLz4Frame = 6,
  kLz4Block = 7,
};

struct BodyFormat {
  ContentType content_type = ContentType::kProtobuf;
  Compression compression = Compression::kNone;
  // With kSnappy: whether the bytes are a framed stream. Decompressing sets it.
  bool framed = false;
};

}  // namespace trpc
