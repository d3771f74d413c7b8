#pragma once

// Where things are in a tRPC frame. After the fixed header, a unary frame has a protobuf header, the body and the
// attachment; a DATA frame has one message; and the other stream frames have only their protobuf meta.

#include <boost/endian/buffers.hpp>
#include <cstddef>
#include <cstdint>

namespace trpc::internal {

enum class FrameType : uint8_t { kUnary = 0, kStream = 1 };
enum class StreamFrameType : uint8_t { kNone = 0, kInit = 1, kData = 2, kFeedback = 3, kClose = 4 };

struct FixedHeader {
  static constexpr uint16_t kMagic = 0x0930;

  // The aligned types, because they load and store with one byte swap under every compiler.
  boost::endian::big_uint16_buf_at magic;
  FrameType type;
  StreamFrameType stream_type;
  boost::endian::big_uint32_buf_at total_size;
  boost::endian::big_uint16_buf_at header_size;
  // One 32-bit number, at an offset that is not aligned for it.
  boost::endian::big_uint16_buf_at id_high;
  boost::endian::big_uint16_buf_at id_low;
  uint8_t version;
  uint8_t reserved;
};
static_assert(sizeof(FixedHeader) == 16);

inline constexpr size_t kMaxHeaderSize = UINT16_MAX;

// Our own field in a unary header, far from tRPC's numbers, which other implementations skip. In a connection's first
// request it asks for the server's goodbye. In a refusal it makes that the goodbye. Nobody gets one unasked, since
// tRPC-Cpp's pooled client takes any reply to mean that its connection is free once more.
inline constexpr uint32_t kGoodbyeField = 2000;

// The field numbers of each protobuf message.

namespace request_field {
inline constexpr uint32_t kOneWay = 2, kId = 3, kTimeout = 4, kCaller = 5, kCallee = 6, kMethod = 7, kTransInfo = 9,
                          kContentType = 10, kEncoding = 11, kAttachmentSize = 12;
}
namespace reply_field {
inline constexpr uint32_t kId = 3, kRet = 4, kFuncRet = 5, kMessage = 6, kTransInfo = 8, kContentType = 9,
                          kEncoding = 10, kAttachmentSize = 12;
}
namespace init_field {
inline constexpr uint32_t kRequest = 1, kResponse = 2, kWindow = 3, kContentType = 4, kEncoding = 5;
}
namespace init_request_field {
inline constexpr uint32_t kCaller = 1, kCallee = 2, kMethod = 3, kTransInfo = 5;
}
namespace init_response_field {
inline constexpr uint32_t kRet = 1, kMessage = 2;
}
namespace feedback_field {
inline constexpr uint32_t kIncrement = 1;
}
namespace close_field {
inline constexpr uint32_t kReset = 1, kRet = 2, kMessage = 3, kTransInfo = 5, kFuncRet = 6;
}
namespace entry_field {
inline constexpr uint32_t kKey = 1, kValue = 2;
}

}  // namespace trpc::internal
