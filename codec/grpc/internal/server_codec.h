#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "trpc/codec/grpc/internal/session.h"

namespace trpc::internal::grpc {

class ServerCodec final : public Session {
 public:
  explicit ServerCodec(const CodecOptions& options);

  Status Encode(Frame& frame, Buffer& output) override;
  void EncodeTimeout(Buffer& output) override;
  void Drain() override;
  void ShedInput(size_t size, size_t header_size, const Status& cause) override;

 private:
  struct Request;
  // A client that is told to go away may have sent more by then. The answer to a ping shows that all of it is here.
  enum class Phase : uint8_t { kServing, kWarned, kGoneAway };

  Stream* BeginHeaders(const nghttp2_frame& frame) override;
  void ReadHeader(Stream& stream, std::string_view name, nghttp2_rcbuf* value) override;
  void EndHeaders(Stream& stream) override;
  void OnClosed(Stream& stream, uint32_t error_code) override;
  void OnGoAwaySent() override;
  void OnPingAck(const uint8_t* payload) override;
  bool SubmitTrailers(Stream& stream) override;
  bool Next(Stream& stream, Frame& frame) override;
  void UpdateState() override;

  // Names the last stream that was taken, so that the client knows which may be sent elsewhere.
  void GoAway();
  CallShape ShapeOf(std::string_view method);
  void Shed(Request& request, const Status& cause);

  bool NextOfUnary(Request& request, Frame& frame);
  bool NextOfStream(Request& request, Frame& frame);
  // Gives `frame` what the request's headers said.
  void Announce(Request& request, Frame& frame);
  // Makes `frame` say that the request is off, unless the connection has never heard of it.
  static bool Abandon(const Request& request, Status status, Frame& frame);

  Status EncodeFor(Request& request, Frame& frame);
  Status SendHeaders(Request& request, const Frame& frame);
  Status SendMessage(Request& request, Frame& frame);
  void SendReply(Request& request, Frame& frame);
  // Ends the response with a status, after any messages that wait.
  void Conclude(Request& request, const Status& status, const Metadata& trailers = {});
  // The same, without waiting for the client to make room.
  void Abort(Request& request, const Status& status);

  const MethodShapes* const methods_;
  Phase phase_ = Phase::kServing;
  CallShape last_shape_ = CallShape::kUnary;
  std::string last_method_;
};

}  // namespace trpc::internal::grpc
