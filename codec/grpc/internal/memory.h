#pragma once

#include <nghttp2/nghttp2.h>

namespace trpc::internal::grpc {

// Has nghttp2 take its memory from the pools. It makes several small objects for every call.
nghttp2_mem* PooledMemory();

}  // namespace trpc::internal::grpc
