#pragma once

#include <cstdint>

// The values of Status::wire_code(): tRPC's `ret`, which tells failures apart more finely than StatusCode does.
namespace trpc::wire_code {

inline constexpr int32_t kServerDecode = 1;
inline constexpr int32_t kServerEncode = 2;
inline constexpr int32_t kNoService = 11;
inline constexpr int32_t kNoMethod = 12;
inline constexpr int32_t kServerTimeout = 21;
inline constexpr int32_t kServerOverload = 22;
inline constexpr int32_t kServerRateLimited = 23;
inline constexpr int32_t kCallerDeadline = 24;
inline constexpr int32_t kServerException = 31;
inline constexpr int32_t kAuthentication = 41;
inline constexpr int32_t kValidation = 51;
inline constexpr int32_t kClientTimeout = 101;
inline constexpr int32_t kInheritedDeadline = 102;
inline constexpr int32_t kConnect = 111;
inline constexpr int32_t kClientEncode = 121;
inline constexpr int32_t kClientDecode = 122;
inline constexpr int32_t kClientRateLimited = 123;
inline constexpr int32_t kClientOverload = 124;
inline constexpr int32_t kRouting = 131;
inline constexpr int32_t kNetwork = 141;
inline constexpr int32_t kCancelled = 161;
inline constexpr int32_t kUnknown = 999;

// A stream's failures on the server. The client's are these plus kClientStreamOffset.
inline constexpr int32_t kStreamNetwork = 201;
inline constexpr int32_t kStreamTooLarge = 211;
inline constexpr int32_t kStreamEncode = 221;
inline constexpr int32_t kStreamDecode = 222;
inline constexpr int32_t kStreamWriteTimeout = 234;
inline constexpr int32_t kStreamReadTimeout = 254;
inline constexpr int32_t kClientStreamOffset = 100;

}  // namespace trpc::wire_code
