#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "trpc/codec/grpc/internal/headers.h"
#include "trpc/codec/grpc/internal/session.h"

namespace trpc::internal::grpc {

class ClientCodec final : public Session {
 public:
  explicit ClientCodec(const CodecOptions& options);

  Status Encode(Frame& frame, Buffer& output) override;

 private:
  struct Call;
  // What the block of headers that is arriving has said.
  struct Block {
    bool last = false;
    int http_status = 200;
    std::string other_content_type;
    bool is_grpc = false;
    StatusReader status;
  };

  Stream* BeginHeaders(const nghttp2_frame& frame) override;
  void ReadHeader(Stream& stream, std::string_view name, nghttp2_rcbuf* value) override;
  void EndHeaders(Stream& stream) override;
  void OnClosed(Stream& stream, uint32_t error_code) override;
  void OnGoAway() override { state_.retiring = true; }
  bool Next(Stream& stream, Frame& frame) override;
  void UpdateState() override;

  Status Start(Frame& frame);
  Status EncodeFor(Call& call, Frame& frame);

  bool NextOfUnary(Call& call, Frame& frame);
  bool NextOfStream(Call& call, Frame& frame);
  // How a call has ended that has no further message to give, or nothing if it goes on. `fault` is HasMessage's.
  static std::optional<Status> OutcomeOf(const Call& call, const Status& fault);
  // Makes `frame` the call's last.
  bool Conclude(Call& call, Status status, Frame& frame);

  const std::string authority_;
  const bool secure_;
  Block block_;
};

}  // namespace trpc::internal::grpc
