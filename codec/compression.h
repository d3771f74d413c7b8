#pragma once

#include <cstddef>

#include "trpc/codec/format.h"
#include "trpc/runtime/buffer.h"
#include "trpc/runtime/status.h"

namespace trpc {

// Both replace the contents of `body`, and leave it as it is under Compression::kNone.

Status Compress(Buffer& body, BodyFormat format);

// Stops with kResourceExhausted as soon as the output passes `max_size`. An empty body is empty under any compression.
Status Decompress(Buffer& body, BodyFormat& format, size_t max_size);

}  // namespace trpc
