// tRPC frames to bytes. Headers are written straight into room reserved in the output, and committed only once the
// frame is known to fit.

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <string>
#include <tuple>
#include <utility>

#include "trpc/codec/trpc/internal/fields.h"
#include "trpc/codec/trpc/internal/layout.h"
#include "trpc/codec/trpc/internal/trpc_codec.h"
#include "trpc/codec/trpc/internal/wire_status.h"

namespace trpc::internal {
namespace {

// More than any header needs beside its strings and its trans_info: for numbers, tags and lengths.
constexpr size_t kHeaderOverhead = 64;
constexpr size_t kMaxTotalSize = UINT32_MAX;

[[gnu::cold, gnu::noinline]] Status HeaderTooLarge() {
  return {StatusCode::kResourceExhausted,
          fmt::format("the metadata and names are over the {} bytes that a tRPC header holds", kMaxHeaderSize)};
}

[[gnu::cold, gnu::noinline]] Status FrameTooLarge(size_t size, size_t limit) {
  return {StatusCode::kResourceExhausted, fmt::format("a tRPC frame of {} bytes is over the limit of {}{}", size, limit,
                                                      limit < kMaxTotalSize ? " (max_packet_size)" : "")};
}

// The entries of a frame's trans_info: its metadata, and the reserved keys whose numbers are not 0.
class TransInfo {
 public:
  [[gnu::always_inline]] explicit TransInfo(const Metadata& metadata, int32_t code = 0, bool not_run = false,
                                            int32_t func_ret = 0)
      : entries_{&metadata, func_ret, static_cast<uint8_t>(code), not_run},
        size_(metadata.empty() && code == 0 && !not_run && func_ret == 0 ? 0 : Measure(entries_)) {}

  size_t size() const { return size_; }
  [[gnu::always_inline]] void Write(uint32_t field, FieldWriter& out) const {
    if (size_ != 0) out = Write(entries_, field, out);
  }

 private:
  struct Entries {
    const Metadata* metadata;
    int32_t func_ret;
    uint8_t code;
    bool not_run;

    template <typename Visit>
    void ForEach(Visit visit) const {
      for (const auto [key, value] : *metadata) {
        if (key != WireStatus::kCodeKey && key != WireStatus::kFuncRetKey && key != WireStatus::kNotRunKey) {
          visit(key, value);
        }
      }
      if (code != 0) visit(WireStatus::kCodeKey, std::to_string(code));
      if (func_ret != 0) visit(WireStatus::kFuncRetKey, std::to_string(func_ret));
      if (not_run) visit(WireStatus::kNotRunKey, "1");
    }
  };

  // These two take and return values, so that a header without trans_info is written from registers.
  [[gnu::noinline]] static size_t Measure(Entries entries) {
    size_t size = 0;
    entries.ForEach([&](std::string_view key, std::string_view value) {
      size += FieldWriter::SizeOfNested(FieldWriter::SizeOf(key) + FieldWriter::SizeOf(value));
    });
    return size;
  }
  [[gnu::noinline]] static FieldWriter Write(Entries entries, uint32_t field, FieldWriter out) {
    entries.ForEach([&](std::string_view key, std::string_view value) {
      out.Nested(field, FieldWriter::SizeOf(key) + FieldWriter::SizeOf(value));
      out.Bytes(entry_field::kKey, key);
      out.Bytes(entry_field::kValue, value);
    });
    return out;
  }

  Entries entries_;
  size_t size_;
};

// As much of an error's message as fits beside the trans_info, cut between UTF-8 characters.
[[gnu::always_inline]] inline std::string_view Fit(std::string_view message, const TransInfo& trans_info) {
  size_t size = kMaxHeaderSize - std::min(kMaxHeaderSize, kHeaderOverhead + trans_info.size());
  if (message.size() <= size) return message;
  for (int steps = 0; steps < 3 && size > 0 && (message[size] & 0xc0) == 0x80; ++steps) --size;
  return message.substr(0, size);
}

size_t NamesSize(const Frame& frame) { return frame.caller.size() + frame.callee.size() + frame.method.size(); }

// As Buffer::Append, but `bytes` stays as it is.
[[gnu::always_inline]] inline void AppendShared(const Buffer& bytes, Buffer& output) {
  if (bytes.size() > Buffer::kMaxCopiedSize) {
    output.Link(bytes);
    return;
  }
  for (const Buffer::Slice& slice : bytes.slices()) output.Append(slice.view());
}

// Writes a whole frame. `write_header` is given a FieldWriter with room for `text_size` bytes and kHeaderOverhead.
template <bool kLeavesFrame = false, typename WriteHeader>
[[gnu::always_inline]] inline Status WriteFrame(StreamFrameType stream_type, Frame& frame, size_t limit,
                                                size_t text_size, Buffer& output, WriteHeader write_header) {
  if (text_size > kMaxHeaderSize) return HeaderTooLarge();
  char* const start = output.Reserve(sizeof(FixedHeader) + kHeaderOverhead + text_size).data();
  FieldWriter out(start + sizeof(FixedHeader));
  write_header(out);
  const auto headers = static_cast<size_t>(out.end() - start);
  if (headers > sizeof(FixedHeader) + kMaxHeaderSize) return HeaderTooLarge();

  const bool unary = stream_type == StreamFrameType::kNone;
  const size_t body_size = unary || stream_type == StreamFrameType::kData ? frame.body.size() : 0;
  const size_t attachment_size = unary ? frame.attachment.size() : 0;
  const size_t total = headers + body_size + attachment_size;
  if (total > limit) return FrameTooLarge(total, limit);

  FixedHeader fixed;
  fixed.magic = FixedHeader::kMagic;
  fixed.type = unary ? FrameType::kUnary : FrameType::kStream;
  fixed.stream_type = stream_type;
  fixed.total_size = static_cast<uint32_t>(total);
  fixed.header_size = static_cast<uint16_t>(unary ? headers - sizeof fixed : 0);
  fixed.id_high = static_cast<uint16_t>(frame.id >> 16);
  fixed.id_low = static_cast<uint16_t>(frame.id);
  fixed.version = static_cast<uint8_t>(frame.codec_state);
  fixed.reserved = 0;
  std::memcpy(start, &fixed, sizeof fixed);
  output.Commit(headers);
  if (body_size != 0) kLeavesFrame ? AppendShared(frame.body, output) : output.Append(std::move(frame.body));
  if (attachment_size != 0) [[unlikely]] {
    kLeavesFrame ? AppendShared(frame.attachment, output) : output.Append(std::move(frame.attachment));
  }
  return {};
}

template <bool kAsksForGoodbye>
[[gnu::noinline]] Status WriteRequest(Frame& frame, size_t limit, Buffer& output) {
  const TransInfo trans_info(frame.metadata);
  // On the wire 0 means no limit, which a timeout that has run out must not become.
  const int64_t timeout = frame.timeout.count() < 0 ? 1 : std::min<int64_t>(frame.timeout.count(), UINT32_MAX);
  return WriteFrame</*kLeavesFrame=*/true>(
      StreamFrameType::kNone, frame, limit, NamesSize(frame) + trans_info.size(), output, [&](FieldWriter& out) {
        out.Number(request_field::kOneWay, frame.one_way ? 1 : 0);
        out.Number(request_field::kId, frame.id);
        out.Number(request_field::kTimeout, static_cast<uint64_t>(timeout));
        out.Bytes(request_field::kCaller, frame.caller);
        out.Bytes(request_field::kCallee, frame.callee);
        out.Bytes(request_field::kMethod, frame.method);
        trans_info.Write(request_field::kTransInfo, out);
        out.Number(request_field::kContentType, static_cast<uint8_t>(frame.format.content_type));
        out.Number(request_field::kEncoding, static_cast<uint8_t>(frame.format.compression));
        out.Number(request_field::kAttachmentSize, frame.attachment.size());
        if constexpr (kAsksForGoodbye) out.Flag(kGoodbyeField);
      });
}

// Inlined twice, so that the copy for success has no trace of the status.
[[gnu::always_inline]] inline Status WriteReply(Frame& frame, WireStatus wire, Buffer& output,
                                                bool is_goodbye = false) {
  const TransInfo trans_info(frame.metadata, wire.code, wire.not_run);
  const std::string_view message = Fit(wire.message, trans_info);
  return WriteFrame(StreamFrameType::kNone, frame, kMaxTotalSize, message.size() + trans_info.size(), output,
                    [&](FieldWriter& out) __attribute__((always_inline)) {
                      out.Number(reply_field::kId, frame.id);
                      out.Signed(reply_field::kRet, wire.ret);
                      out.Signed(reply_field::kFuncRet, wire.func_ret);
                      out.Bytes(reply_field::kMessage, message);
                      trans_info.Write(reply_field::kTransInfo, out);
                      out.Number(reply_field::kContentType, static_cast<uint8_t>(frame.format.content_type));
                      out.Number(reply_field::kEncoding, static_cast<uint8_t>(frame.format.compression));
                      out.Number(reply_field::kAttachmentSize, frame.attachment.size());
                      if (is_goodbye) out.Flag(kGoodbyeField);
                    });
}

[[gnu::noinline]] Status WriteFailedReply(Frame& frame, Buffer& output, bool is_goodbye = false) {
  return WriteReply(frame, ToWire(frame.status), output, is_goodbye);
}

// A response meta has neither trans_info nor func_ret, so a server sends those in a request meta, when it has any.
Status WriteInit(Frame& frame, bool server, size_t limit, Buffer& output) {
  const WireStatus wire = server ? ToWire(frame.status, /*needs_ret=*/true) : WireStatus{};
  const TransInfo trans_info(frame.metadata, wire.code, wire.not_run, wire.func_ret);
  const std::string_view message = Fit(wire.message, trans_info);
  const FrameHead names = server ? FrameHead{} : static_cast<const FrameHead&>(frame);
  const size_t request_size = FieldWriter::SizeOf(names.caller) + FieldWriter::SizeOf(names.callee) +
                              FieldWriter::SizeOf(names.method) + trans_info.size();
  return WriteFrame(StreamFrameType::kInit, frame, limit, request_size + message.size(), output, [&](FieldWriter& out) {
    if (request_size != 0) out.Nested(init_field::kRequest, request_size);
    out.Bytes(init_request_field::kCaller, names.caller);
    out.Bytes(init_request_field::kCallee, names.callee);
    out.Bytes(init_request_field::kMethod, names.method);
    trans_info.Write(init_request_field::kTransInfo, out);
    if (server) out.Nested(init_field::kResponse, FieldWriter::SizeOfSigned(wire.ret) + FieldWriter::SizeOf(message));
    out.Signed(init_response_field::kRet, wire.ret);
    out.Bytes(init_response_field::kMessage, message);
    out.Number(init_field::kWindow, frame.window);
    out.Number(init_field::kContentType, static_cast<uint8_t>(frame.format.content_type));
    out.Number(init_field::kEncoding, static_cast<uint8_t>(frame.format.compression));
  });
}

Status WriteClose(Frame& frame, size_t limit, Buffer& output) {
  const WireStatus wire = ToWire(frame.status);
  const TransInfo trans_info(frame.metadata, wire.code, wire.not_run);
  const std::string_view message = Fit(wire.message, trans_info);
  return WriteFrame(StreamFrameType::kClose, frame, limit, message.size() + trans_info.size(), output,
                    [&](FieldWriter& out) {
                      out.Number(close_field::kReset, frame.kind == Frame::Kind::kReset ? 1 : 0);
                      out.Signed(close_field::kRet, wire.ret);
                      out.Bytes(close_field::kMessage, message);
                      trans_info.Write(close_field::kTransInfo, out);
                      out.Signed(close_field::kFuncRet, wire.func_ret);
                    });
}

// tRPC has no place for trailers but trans_info.
[[gnu::noinline]] void MergeTrailers(Frame& frame) {
  frame.metadata.AddAll(frame.trailers);
  frame.trailers.Clear();
}

[[gnu::noinline]] Status WriteStreamFrame(Frame& frame, bool server, size_t limit, Buffer& output) {
  if (!frame.attachment.empty()) return {StatusCode::kInvalidArgument, "a tRPC stream cannot carry an attachment"};
  switch (frame.kind) {
    case Frame::Kind::kOpen:
      return WriteInit(frame, server, limit, output);
    case Frame::Kind::kData:
      return WriteFrame(StreamFrameType::kData, frame, limit, 0, output, [](FieldWriter& /*out*/) {});
    case Frame::Kind::kWindow:
      return WriteFrame(StreamFrameType::kFeedback, frame, limit, 0, output,
                        [&](FieldWriter& out) { out.Number(feedback_field::kIncrement, frame.window); });
    case Frame::Kind::kCancel:
      return {};
    default:
      MergeTrailers(frame);
      return WriteClose(frame, limit, output);
  }
}

}  // namespace

Status TrpcCodec::Encode(Frame& frame, Buffer& output) {
  const bool server = end_ == End::kServer;
  if (server && frame.kind == Frame::Kind::kUnary) {
    if (!frame.trailers.empty()) [[unlikely]] {
      MergeTrailers(frame);
    }
    if (!frame.status.ok()) return WriteFailedReply(frame, output);
    return WriteReply(frame, {}, output);
  }
  // What a server sends is for the client's limit to judge.
  const size_t limit = server ? kMaxTotalSize : std::min(max_frame_size_, kMaxTotalSize);
  if (frame.kind != Frame::Kind::kUnary) return WriteStreamFrame(frame, server, limit, output);
  if (must_ask_) [[unlikely]] {
    // A request that fits only without the question leaves it to the next.
    must_ask_ = !WriteRequest</*kAsksForGoodbye=*/true>(frame, limit, output).ok();
    if (!must_ask_) return {};
  }
  return WriteRequest</*kAsksForGoodbye=*/false>(frame, limit, output);
}

void TrpcCodec::EncodeGoodbye(Buffer& output) {
  if (!asked_) return;
  Frame goodbye;
  goodbye.status = Status(StatusCode::kUnavailable, "the server is stopping").WithNotRun();
  std::ignore = WriteFailedReply(goodbye, output, /*is_goodbye=*/true);
}

}  // namespace trpc::internal
