#pragma once

// Messages to and from the bytes of a body.

#include <cstddef>

#include "trpc/codec/format.h"
#include "trpc/runtime/buffer.h"
#include "trpc/runtime/status.h"

namespace google::protobuf {
class Message;
}  // namespace google::protobuf

namespace trpc {

// Serializes and compresses `message` into `body`, which is empty.
Status WriteBody(const google::protobuf::Message& message, BodyFormat format, Buffer& body);

// Decompresses `body` in place, to at most `max_size` bytes, and parses it into `message`, which is clear.
Status ReadBody(Buffer& body, BodyFormat& format, size_t max_size, google::protobuf::Message& message);

}  // namespace trpc
