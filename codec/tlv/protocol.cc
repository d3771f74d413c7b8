#include "trpc/codec/tlv/protocol.h"

#include <fmt/core.h>

#include <array>
#include <boost/endian/buffers.hpp>
#include <cstring>
#include <utility>

namespace trpc {
namespace {

struct IdLengthHeader {
  boost::endian::big_uint32_buf_at id;
  boost::endian::big_uint32_buf_at length;
};

struct LengthIdHeader {
  boost::endian::little_uint32_buf_at length;
  boost::endian::little_uint32_buf_at id;
};

template <typename Header>
class TlvCodec final : public Codec {
 public:
  explicit TlvCodec(const CodecOptions& options) : max_length_(options.max_frame_size) {}

  Result<bool> Decode(Buffer& input, Frame& frame) override {
    // Input comes in any pieces: consume nothing until the whole message is there.
    if (input.size() < sizeof(Header)) return false;
    std::array<char, sizeof(Header)> scratch;
    Header header;
    std::memcpy(&header, input.Peek(scratch).data(), sizeof header);
    // Judge a length before waiting for it, or the peer decides how much memory the connection holds.
    const size_t length = header.length.value();
    if (length > max_length_) {
      return Status(
          StatusCode::kResourceExhausted,
          fmt::format("a TLV payload of {} bytes is over the limit of {} (max_packet_size)", length, max_length_));
    }
    if (input.size() - sizeof header < length) return false;

    SetTlvId(frame, header.id.value());
    input.Skip(sizeof header);
    input.TakeInto(length, frame.body);  // Shares the input's memory.
    return true;
  }

  Status Encode(Frame& frame, Buffer& output) override {
    if (frame.kind == Frame::Kind::kCancel) return {};
    // Refuse before writing: half a message would ruin the connection.
    const std::optional<uint32_t> id = ParseTlvId(frame.method);
    if (!id) return {StatusCode::kInvalidArgument, "the method of a TLV message must be its 32-bit id in decimal"};
    if (frame.kind != Frame::Kind::kUnary || !frame.status.ok() || !frame.attachment.empty() ||
        frame.format.compression != Compression::kNone) {
      return {StatusCode::kInvalidArgument, "TLV has no streams, errors, attachments or compression"};
    }
    if (frame.body.size() > UINT32_MAX) return {StatusCode::kResourceExhausted, "a TLV payload must be under 4 GiB"};

    WriteHeader(*id, static_cast<uint32_t>(frame.body.size()), output);
    output.Append(std::move(frame.body));  // Copies a small body and links a large one.
    return {};
  }

  void EncodeHeartbeat(Buffer& output) override { WriteHeader(kTlvHeartbeatId, 0, output); }

 private:
  static void WriteHeader(uint32_t id, uint32_t length, Buffer& output) {
    Header header;
    header.id = id;
    header.length = length;
    output.Append({reinterpret_cast<const char*>(&header), sizeof header});
  }

  const size_t max_length_;
};

}  // namespace

std::unique_ptr<Codec> TlvProtocol::NewServerCodec(const CodecOptions& options) const {
  if (framing_ == TlvFraming::kIdLengthBigEndian) return std::make_unique<TlvCodec<IdLengthHeader>>(options);
  return std::make_unique<TlvCodec<LengthIdHeader>>(options);
}

std::unique_ptr<Codec> TlvProtocol::NewClientCodec(const CodecOptions& options) const {
  return NewServerCodec(options);
}

}  // namespace trpc
