// Bytes to tRPC frames. A fault that leaves the next frame's start in doubt ends the connection, as soon as the bytes
// that show it have arrived. A fault within a sound frame fails only its call.

#include <fmt/core.h>

#include <array>
#include <charconv>
#include <cstring>
#include <utility>

#include "trpc/codec/trpc/internal/fields.h"
#include "trpc/codec/trpc/internal/layout.h"
#include "trpc/codec/trpc/internal/trpc_codec.h"
#include "trpc/codec/trpc/internal/wire_status.h"
#include "trpc/codec/wire_code.h"

namespace trpc::internal {
namespace {

using End = TrpcCodec::End;

// Takes numbers by value, so that its callers can keep theirs in registers.
[[gnu::cold, gnu::noinline]] Status Refuse(StatusCode code, fmt::format_string<size_t&, size_t&> cause, size_t a = 0,
                                           size_t b = 0) {
  return {code, fmt::format(cause, a, b)};
}

[[gnu::cold]] Status RefuseHeader() {
  return Refuse(StatusCode::kInvalidArgument, "the header of a tRPC frame is not valid protobuf");
}

// Judges the fields within the first `known` bytes.
[[gnu::always_inline]] inline Status CheckFixedHeader(FixedHeader fixed, size_t known, size_t max_frame_size) {
  constexpr StatusCode kMalformed = StatusCode::kInvalidArgument;
  const size_t unknown_bits = known == 1 ? 8 : 0;
  if (fixed.magic.value() >> unknown_bits != FixedHeader::kMagic >> unknown_bits) {
    return Refuse(kMalformed, "bad magic 0x{:0{}x}: a tRPC frame starts with 0x0930",
                  fixed.magic.value() >> unknown_bits, 4 - unknown_bits / 4);
  }
  if (fixed.type != FrameType::kUnary) [[unlikely]] {
    if (fixed.type != FrameType::kStream) {
      return Refuse(kMalformed, "unknown tRPC frame type {}", static_cast<size_t>(fixed.type));
    }
    if (known > offsetof(FixedHeader, stream_type) &&
        (fixed.stream_type < StreamFrameType::kInit || fixed.stream_type > StreamFrameType::kClose)) {
      return Refuse(kMalformed, "unknown tRPC stream frame type {}", static_cast<size_t>(fixed.stream_type));
    }
    if (fixed.header_size.value() != 0) return Refuse(kMalformed, "a tRPC stream frame has a header size other than 0");
  }
  if (known < offsetof(FixedHeader, header_size)) return {};
  const size_t total = fixed.total_size.value();
  if (total > max_frame_size) {
    return Refuse(StatusCode::kResourceExhausted, "a tRPC frame of {} bytes is over the limit of {} (max_packet_size)",
                  total, max_frame_size);
  }
  if (const size_t headers = sizeof fixed + fixed.header_size.value(); total < headers) {
    return Refuse(kMalformed, "a tRPC frame of {} bytes is shorter than its {} bytes of headers", total, headers);
  }
  return {};
}

[[gnu::noinline]] Result<bool> CheckPartialFixedHeader(const Buffer& input, size_t max_frame_size) {
  FixedHeader fixed{};
  input.CopyTo({reinterpret_cast<char*>(&fixed), input.size()});
  if (Status status = CheckFixedHeader(fixed, input.size(), max_frame_size); !status.ok()) return status;
  return false;
}

// The `size` bytes after the fixed header, in storage that lasts as long as the frame.
[[gnu::always_inline]] inline std::string_view KeepHeader(const Buffer& input, size_t size, Frame& frame) {
  // The text never shrinks, so that a reused frame skips the call and the zeroing.
  if (frame.text.size() < size) [[unlikely]] {
    frame.text.resize(size);
  }
  if (input.front().size() >= sizeof(FixedHeader) + size) [[likely]] {
    std::memcpy(frame.text.data(), input.front().data() + sizeof(FixedHeader), size);
  } else {
    input.CopyTo({frame.text.data(), size}, sizeof(FixedHeader));
  }
  return {frame.text.data(), size};
}

// The same bytes, for a header that leaves no views behind.
[[gnu::always_inline]] inline std::string_view PeekHeader(const Buffer& input, size_t size, Frame& frame) {
  if (input.front().size() < sizeof(FixedHeader) + size) return KeepHeader(input, size, frame);
  return {input.front().data() + sizeof(FixedHeader), size};
}

constexpr auto kNoNumbers = [](uint32_t /*field*/, uint32_t /*value*/) {};
constexpr auto kNoBytes = [](uint32_t /*field*/, std::string_view /*bytes*/) { return true; };

// What trans_info says under the reserved keys.
struct Reserved {
  int32_t code = 0;
  int32_t func_ret = 0;
  bool not_run = false;
};

[[gnu::noinline]] bool ReadTransInfo(std::string_view entry, Metadata& metadata, Reserved& reserved) {
  std::string_view key = "";  // NOLINT(readability-redundant-string-init): never a null pointer.
  std::string_view value = key;
  const bool sound = ReadFields(entry, kNoNumbers, [&](uint32_t field, std::string_view bytes) {
    if (field == entry_field::kKey) key = bytes;
    if (field == entry_field::kValue) value = bytes;
    return true;
  });
  if (key == WireStatus::kCodeKey || key == WireStatus::kFuncRetKey) {
    std::from_chars(value.data(), value.data() + value.size(),
                    key == WireStatus::kCodeKey ? reserved.code : reserved.func_ret);
  } else if (key == WireStatus::kNotRunKey) {
    reserved.not_run = value == "1";
  } else {
    metadata.Add(key, value);
  }
  return sound;
}

// What a header says of the bytes after it, not yet checked.
struct Contents {
  uint32_t content_type = 0;
  uint32_t encoding = 0;
  uint32_t attachment_size = 0;
};

[[gnu::noinline]] void SetUncommonFormat(uint32_t content_type, uint32_t encoding, End end, Frame& frame) {
  const bool known_type = content_type != 1 && content_type <= static_cast<uint32_t>(ContentType::kRaw);
  if (known_type && encoding <= static_cast<uint32_t>(Compression::kLz4Block)) {
    frame.format = {static_cast<ContentType>(content_type), static_cast<Compression>(encoding)};
  } else if (frame.status.ok()) {
    const StatusCode code = end == End::kServer ? StatusCode::kInvalidArgument : StatusCode::kInternal;
    frame.status = (known_type ? Refuse(code, "unknown content encoding {}", encoding)
                               : Refuse(code, "unknown content type {}", content_type))
                       .WithWireCode(end == End::kServer ? wire_code::kServerDecode : wire_code::kClientDecode);
  }
}

[[gnu::always_inline]] inline void SetFormat(const Contents& contents, End end, Frame& frame) {
  if ((contents.content_type | contents.encoding) != 0) {
    SetUncommonFormat(contents.content_type, contents.encoding, end, frame);
  }
}

[[gnu::always_inline]] inline bool ReadRequestHeader(std::string_view header, Frame& frame, Contents& contents,
                                                     bool& asked_for_goodbye) {
  Reserved ignored;
  return ReadFields(
      header,
      [&](uint32_t field, uint32_t value) {
        if (field == request_field::kId) {
          frame.id = value;
        } else if (field == request_field::kTimeout) {
          frame.timeout = std::chrono::milliseconds(value);
        } else if (field == request_field::kOneWay) {
          frame.one_way = value == 1;
        } else if (field == request_field::kContentType) {
          contents.content_type = value;
        } else if (field == request_field::kEncoding) {
          contents.encoding = value;
        } else if (field == request_field::kAttachmentSize) {
          contents.attachment_size = value;
        } else if (field == kGoodbyeField) {
          asked_for_goodbye = true;
        }
      },
      [&](uint32_t field, std::string_view bytes) {
        if (field == request_field::kMethod) {
          frame.method = bytes;
        } else if (field == request_field::kCallee) {
          frame.callee = bytes;
        } else if (field == request_field::kCaller) {
          frame.caller = bytes;
        } else if (field == request_field::kTransInfo) {
          return ReadTransInfo(bytes, frame.metadata, ignored);
        }
        return true;
      });
}

[[gnu::cold, gnu::noinline]] bool IsGoodbye(std::string_view header) {
  bool found = false;
  return ReadFields(
             header, [&](uint32_t field, uint32_t /*value*/) { found |= field == kGoodbyeField; }, kNoBytes) &&
         found;
}

// False if it ends the connection, as a goodbye does too.
[[gnu::always_inline]] inline bool ReadReplyHeader(std::string_view header, Frame& frame, Contents& contents) {
  WireStatus wire;
  Reserved reserved;
  const bool sound = ReadFields(
      header,
      [&](uint32_t field, uint32_t value) {
        if (field == reply_field::kId) {
          frame.id = value;
        } else if (field == reply_field::kRet) {
          wire.ret = static_cast<int32_t>(value);
        } else if (field == reply_field::kFuncRet) {
          wire.func_ret = static_cast<int32_t>(value);
        } else if (field == reply_field::kContentType) {
          contents.content_type = value;
        } else if (field == reply_field::kEncoding) {
          contents.encoding = value;
        } else if (field == reply_field::kAttachmentSize) {
          contents.attachment_size = value;
        }
      },
      [&](uint32_t field, std::string_view bytes) {
        if (field == reply_field::kMessage) wire.message = bytes;
        return field != reply_field::kTransInfo || ReadTransInfo(bytes, frame.metadata, reserved);
      });
  if (!wire.ok()) [[unlikely]] {
    wire.code = reserved.code;
    wire.not_run = reserved.not_run;
    frame.status = FromWire(wire);
    if (wire.not_run && IsGoodbye(header)) return false;
  }
  return sound;
}

// Fills in all but the body and the attachment, and leaves the input as it is.
[[gnu::always_inline]] inline Status ReadUnaryHeader(const Buffer& input, FixedHeader fixed, End end, Frame& frame,
                                                     size_t& attachment_size, bool& asked_for_goodbye) {
  const size_t size = fixed.header_size.value();
  Contents contents;
  if (end == End::kServer) {
    if (!ReadRequestHeader(KeepHeader(input, size, frame), frame, contents, asked_for_goodbye)) return RefuseHeader();
  } else if (const std::string_view header = PeekHeader(input, size, frame);
             !ReadReplyHeader(header, frame, contents)) {
    return frame.status.not_run() && IsGoodbye(header) ? std::move(frame.status) : RefuseHeader();
  }
  attachment_size = contents.attachment_size;
  if (const size_t rest = fixed.total_size.value() - sizeof fixed - size; attachment_size > rest) {
    return Refuse(StatusCode::kInvalidArgument,
                  "an attachment of {} bytes is longer than the {} left in its tRPC frame", attachment_size, rest);
  }
  SetFormat(contents, end, frame);
  return {};
}

[[gnu::noinline]] Result<bool> CheckUnaryHeader(const Buffer& input, FixedHeader fixed, End end, Frame& scratch) {
  size_t attachment_size = 0;
  bool asked_for_goodbye = false;
  Status status = ReadUnaryHeader(input, fixed, end, scratch, attachment_size, asked_for_goodbye);
  scratch.Clear();
  if (!status.ok()) return status;
  return false;
}

bool ReadInit(std::string_view meta, End end, Frame& frame) {
  Contents contents;
  WireStatus wire;
  Reserved reserved;
  const auto read_request = [&](std::string_view request) {
    return ReadFields(request, kNoNumbers, [&](uint32_t field, std::string_view bytes) {
      if (field == init_request_field::kCaller) frame.caller = bytes;
      if (field == init_request_field::kCallee) frame.callee = bytes;
      if (field == init_request_field::kMethod) frame.method = bytes;
      return field != init_request_field::kTransInfo || ReadTransInfo(bytes, frame.metadata, reserved);
    });
  };
  const auto read_response = [&](std::string_view response) {
    return ReadFields(
        response,
        [&](uint32_t field, uint32_t value) {
          if (field == init_response_field::kRet) wire.ret = static_cast<int32_t>(value);
        },
        [&](uint32_t field, std::string_view bytes) {
          if (field == init_response_field::kMessage) wire.message = bytes;
          return true;
        });
  };
  const bool sound = ReadFields(
      meta,
      [&](uint32_t field, uint32_t value) {
        if (field == init_field::kWindow) frame.window = value;
        if (field == init_field::kContentType) contents.content_type = value;
        if (field == init_field::kEncoding) contents.encoding = value;
      },
      [&](uint32_t field, std::string_view bytes) {
        if (field == init_field::kRequest) return read_request(bytes);
        return field != init_field::kResponse || read_response(bytes);
      });
  frame.kind = Frame::Kind::kOpen;
  if (end == End::kClient && !wire.ok()) {
    wire.code = reserved.code;
    wire.not_run = reserved.not_run;
    wire.func_ret = reserved.func_ret;
    frame.status = FromWire(wire);
  }
  SetFormat(contents, end, frame);
  return sound;
}

bool ReadFeedback(std::string_view meta, Frame& frame) {
  frame.kind = Frame::Kind::kWindow;
  return ReadFields(
      meta,
      [&](uint32_t field, uint32_t value) {
        if (field == feedback_field::kIncrement) frame.window = value;
      },
      kNoBytes);
}

bool ReadClose(std::string_view meta, Frame& frame) {
  bool reset = false;
  WireStatus wire;
  Reserved reserved;
  const bool sound = ReadFields(
      meta,
      [&](uint32_t field, uint32_t value) {
        if (field == close_field::kReset) reset = value != 0;
        if (field == close_field::kRet) wire.ret = static_cast<int32_t>(value);
        if (field == close_field::kFuncRet) wire.func_ret = static_cast<int32_t>(value);
      },
      [&](uint32_t field, std::string_view bytes) {
        if (field == close_field::kMessage) wire.message = bytes;
        return field != close_field::kTransInfo || ReadTransInfo(bytes, frame.trailers, reserved);
      });
  frame.kind = reset ? Frame::Kind::kReset : Frame::Kind::kClose;
  wire.code = reserved.code;
  wire.not_run = reserved.not_run;
  frame.status = FromWire(wire);
  // A stream that was cut short must never pass for one that ended well.
  if (reset && frame.status.ok()) frame.status = {StatusCode::kCancelled, "the peer reset the stream"};
  return sound;
}

[[gnu::noinline]] Result<bool> TakeStreamFrame(Buffer& input, FixedHeader fixed, End end, Frame& frame) {
  frame.id = uint32_t{fixed.id_high.value()} << 16 | fixed.id_low.value();
  const size_t size = fixed.total_size.value() - sizeof fixed;
  if (fixed.stream_type == StreamFrameType::kData) {
    frame.kind = Frame::Kind::kData;
    input.Skip(sizeof fixed);
    input.TakeInto(size, frame.body);
    return true;
  }
  const std::string_view meta = KeepHeader(input, size, frame);
  input.Skip(sizeof fixed + size);
  bool sound = false;
  if (fixed.stream_type == StreamFrameType::kInit) sound = ReadInit(meta, end, frame);
  if (fixed.stream_type == StreamFrameType::kFeedback) sound = ReadFeedback(meta, frame);
  if (fixed.stream_type == StreamFrameType::kClose) sound = ReadClose(meta, frame);
  if (!sound) return RefuseHeader();
  return true;
}

}  // namespace

Result<bool> TrpcCodec::Decode(Buffer& input, Frame& frame) {
  if (input.size() < sizeof(FixedHeader)) {
    if (input.empty()) return false;
    return CheckPartialFixedHeader(input, max_frame_size_);
  }
  std::array<char, sizeof(FixedHeader)> scratch;
  FixedHeader fixed;
  std::memcpy(&fixed, input.Peek(scratch).data(), sizeof fixed);
  if (Status status = CheckFixedHeader(fixed, sizeof fixed, max_frame_size_); !status.ok()) return status;

  const size_t total = fixed.total_size.value();
  const size_t headers = sizeof fixed + fixed.header_size.value();
  if (input.size() < total) [[unlikely]] {
    if (fixed.type != FrameType::kUnary || input.size() < headers || std::exchange(header_checked_, true)) return false;
    return CheckUnaryHeader(input, fixed, end_, frame);
  }
  header_checked_ = false;
  frame.codec_state = fixed.version;
  if (fixed.type != FrameType::kUnary) return TakeStreamFrame(input, fixed, end_, frame);

  size_t attachment_size = 0;
  if (Status status = ReadUnaryHeader(input, fixed, end_, frame, attachment_size, asked_); !status.ok()) return status;
  input.Skip(headers);
  input.TakeInto(total - headers - attachment_size, frame.body);
  if (attachment_size != 0) input.TakeInto(attachment_size, frame.attachment);
  return true;
}

}  // namespace trpc::internal
