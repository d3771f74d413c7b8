#pragma once

// Writes the parts of an HTTP/1.1 request or response.

#include <cstdint>
#include <optional>
#include <string_view>

#include "trpc/runtime/buffer.h"
#include "trpc/runtime/status.h"

namespace trpc::internal {

// These check nothing.
void WriteStatusLine(int http_status, Buffer& head);
inline void WriteHeader(std::string_view name, std::string_view value, Buffer& head) {
  for (const std::string_view part : {name, std::string_view(": "), value, std::string_view("\r\n")}) head.Append(part);
}
void WriteHeader(std::string_view name, int64_t value, Buffer& head);

// Ends `head` and moves it to `output`, unless it is larger than a peer like us accepts.
Status SendHead(Buffer& head, Buffer& output);

// Frames a body that is written in pieces.
class HttpBodyWriter {
 public:
  enum class Framing : uint8_t { kLength, kChunked, kUntilClose, kDropped };

  HttpBodyWriter() = default;
  explicit HttpBodyWriter(Framing framing, uint64_t length = 0) : framing_(framing), left_(length) {}

  Framing framing() const { return framing_; }
  // The header that announces the framing.
  void Announce(Buffer& head) const;
  // Both fail, writing nothing, if the body does not have the length that was announced.
  Status Write(Buffer piece, Buffer& output);
  Status End(Buffer& output) const;

 private:
  Framing framing_ = Framing::kDropped;
  uint64_t left_ = 0;
};

}  // namespace trpc::internal
