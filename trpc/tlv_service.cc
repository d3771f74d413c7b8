#include "trpc/tlv_service.h"

#include <array>
#include <charconv>
#include <optional>

#include "trpc/codec/tlv/protocol.h"

namespace trpc {

void TlvService::On(uint32_t id, Handler handler) {
  AddServiceMethod(
      {.path = std::to_string(id),
       .handler = [handler = std::move(handler)](ServerContext& context, const Buffer& payload, Buffer& /*reply*/) {
         return handler(context, payload);
       }});
}

void TlvService::OnAny(AnyHandler handler) {
  AddServiceMethod(
      {.path = Method::kAnyCall,
       .handler = [handler = std::move(handler)](ServerContext& context, const Buffer& payload, Buffer& /*reply*/) {
         const std::optional<uint32_t> id = ParseTlvId(context.method());
         return id && *id != kTlvHeartbeatId ? handler(context, *id, payload) : Status();
       }});
}

Status SendTlv(const Connection& connection, uint32_t id, Buffer payload) {
  std::array<char, kMaxTlvMethodSize> digits;
  const char* const end = std::to_chars(digits.data(), digits.data() + digits.size(), id).ptr;
  return connection.Send({digits.data(), end}, std::move(payload));
}

}  // namespace trpc
