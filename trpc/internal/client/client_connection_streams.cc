// A stream on a client connection is a sent call, whose frames after the first are the stream table's business.

#include <utility>

#include "trpc/internal/client/client_connection.h"
#include "trpc/internal/client/cluster.h"
#include "trpc/internal/client/place.h"
#include "trpc/runtime/internal/group.h"

namespace trpc::internal {

Status ClientConnection::EncodeStream(ClientCall& call) {
  Stream& stream = *call.stream;
  if (Status status = stream.status(); !status.ok()) return status;
  call.frame.timeout = WireTimeout(stream.options().deadline, Clock::now());
  if (Status status = codec_->Encode(call.frame, transport_.BeginOutput()); !status.ok()) return status;
  if (call.deadline_hook.is_linked()) by_deadline_.erase(by_deadline_.iterator_to(call));
  if (streams_ == nullptr) streams_ = std::make_unique<StreamTable>(transport_, static_cast<StreamOwner&>(*this));
  streams_->Add(stream, call.frame);
  probing_ |= call.backend != nullptr;
  return {};
}

void ClientConnection::Deliver(Frame& frame) {
  if (streams_ == nullptr) return;
  // From a server that has no streams, or took this one for a unary call.
  if (frame.kind == Frame::Kind::kUnary) {
    frame.kind = Frame::Kind::kClose;
    if (frame.status.ok()) frame.status = {StatusCode::kInternal, "the server answered a stream as a unary call"};
  }
  if (probing_) [[unlikely]] {
    NoteProgress(frame);
  }
  streams_->Deliver(frame);
}

void ClientConnection::NoteProgress(const Frame& frame) {
  using enum Frame::Kind;
  if (!frame.status.ok() || (frame.kind != kOpen && frame.kind != kWindow && frame.kind != kData)) return;
  const auto found = sent_.find(frame.id);
  if (found == sent_.end() || found->second->stream == nullptr || found->second->backend == nullptr) return;
  probing_ = backend_.place().NoteProgress(*found->second, frame.kind == kData);
}

void ClientConnection::OnStreamOver(uint32_t id, Status status) {
  ClientCall& call = *sent_.extract(id).mapped();
  Release(call);
  call.frame.status = std::move(status);
  call.End(&transport_.slot().group().handlers());
}

}  // namespace trpc::internal
