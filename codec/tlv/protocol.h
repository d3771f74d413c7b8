#pragma once

// Messages that are a number and some bytes, framed as Zinx frames them. It uses only the public codec interface, so
// it is also the model for adding a protocol.

#include <charconv>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

#include "trpc/codec/codec.h"

namespace trpc {

// The eight bytes before each payload: two 32-bit numbers, of which the length counts only the payload.
enum class TlvFraming : uint8_t {
  // Zinx's default.
  kIdLengthBigEndian,
  // That of its older releases.
  kLengthIdLittleEndian,
};

// A message is a one-way kUnary frame with a kRaw body, whose `method` is the message id in decimal. Both ends are
// alike: the wire has no replies, so an answer is just another message, and it has no place for metadata or a timeout.
// As in Zinx, `max_frame_size` limits the payloads that arrive.
class TlvProtocol final : public Protocol {
 public:
  explicit TlvProtocol(TlvFraming framing = TlvFraming::kIdLengthBigEndian) : framing_(framing) {}

  std::unique_ptr<Codec> NewServerCodec(const CodecOptions& options) const override;
  std::unique_ptr<Codec> NewClientCodec(const CodecOptions& options) const override;
  bool exchanges_messages() const override { return true; }

 private:
  TlvFraming framing_;
};

// Sent, with no payload, as the heartbeat.
inline constexpr uint32_t kTlvHeartbeatId = 99999;

// Room for the digits of any message id.
inline constexpr size_t kMaxTlvMethodSize = 10;

// Makes `frame` a message with this id. The method's text is kept in `frame.text`.
inline void SetTlvId(Frame& frame, uint32_t id) {
  if (frame.text.size() < kMaxTlvMethodSize) frame.text.resize(kMaxTlvMethodSize);
  char* const text = frame.text.data();
  frame.method = {text, std::to_chars(text, text + kMaxTlvMethodSize, id).ptr};
  frame.one_way = true;
  frame.format.content_type = ContentType::kRaw;
}

// The message id that `method` names, if it is one.
inline std::optional<uint32_t> ParseTlvId(std::string_view method) {
  uint32_t id = 0;
  const char* const begin = method.data();
  const char* const end = begin + method.size();
  const auto [stop, error] = std::from_chars(begin, end, id);
  return error == std::errc() && stop == end ? std::optional(id) : std::nullopt;
}

}  // namespace trpc
