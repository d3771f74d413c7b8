#include "trpc/plugins.h"

#include <algorithm>

#include "trpc/codec/tlv/protocol.h"
#include "trpc/codec/trpc/protocol.h"
#include "trpc/config/internal/messages.h"
#include "trpc/config/internal/schema.h"
#include "trpc/runtime/check.h"

namespace trpc {
namespace {

template <typename Map>
std::vector<std::string> NamesOf(const Map& map) {
  std::vector<std::string> names;
  names.reserve(map.size());
  for (const auto& [name, plugin] : map) names.push_back(name);
  return names;
}

}  // namespace

Plugins::Plugins() {
  AddProtocol("trpc", std::make_shared<TrpcProtocol>());
  AddProtocol("tlv", std::make_shared<TlvProtocol>(TlvFraming::kIdLengthBigEndian));
  AddProtocol("ltv_little_endian", std::make_shared<TlvProtocol>(TlvFraming::kLengthIdLittleEndian));
  internal::AddBuiltInThreadModels(*this);
}

Plugins& Plugins::AddProtocol(std::string name, std::shared_ptr<const Protocol> protocol) {
  TRPC_CHECK(protocol != nullptr, "a protocol plugin is null");
  protocols_[std::move(name)] = std::move(protocol);
  return *this;
}

std::shared_ptr<const Protocol> Plugins::FindProtocol(std::string_view name) const {
  const auto found = std::ranges::find(protocols_, internal::Fold(name),
                                       [](const auto& entry) { return internal::Fold(entry.first); });
  return found == protocols_.end() ? nullptr : found->second;
}

std::unique_ptr<ThreadModelFactory> Plugins::NewThreadModelFactory(std::string_view name) const {
  const auto found = thread_models_.find(name);
  return found == thread_models_.end() ? nullptr : found->second();
}

std::vector<std::string> Plugins::protocol_names() const { return NamesOf(protocols_); }

std::vector<std::string> Plugins::thread_model_names() const { return NamesOf(thread_models_); }

}  // namespace trpc
