#include "trpc/naming/internal/etcd_entry.h"

#include <absl/strings/numbers.h>
#include <fmt/core.h>

#include "trpc/codec/internal/json_text.h"
#include "trpc/config/internal/messages.h"

namespace trpc::internal {

Result<EtcdEntry> EtcdEntry::Parse(std::string_view json) {
  constexpr int kDeepest = 32;
  EtcdEntry entry;
  JsonScanner scanner(json);
  const auto read_metadata = [&](const std::string& key) {
    if (key == "protocol") return scanner.TakeString(entry.protocol);
    if (key == "weight") return absl::SimpleAtoi(std::string(scanner.TakeNumber()), &entry.weight);
    return scanner.SkipValue(kDeepest);
  };
  // Go reads a struct's field names in any letter case.
  const bool sound = scanner.TakeObject([&](const std::string& key) {
    if (Fold(key) == "addr") return scanner.TakeString(entry.address);
    if (Fold(key) == "metadata" && scanner.Peek() == '{') return scanner.TakeObject(read_metadata);
    return scanner.SkipValue(kDeepest);
  });
  if (sound && scanner.AtEnd() && !entry.address.empty()) return entry;
  return Invalid(fmt::format(R"({} is not like {{"Addr": "host:port", "Metadata": {{"weight": 1}}}})", Quote(json)));
}

std::string EtcdEntry::ToJson() const {
  std::string json = R"({"Op":0,"Addr":)";
  AppendJsonString(address, json);
  json += R"(,"Metadata":{"protocol":)";
  AppendJsonString(protocol, json);
  return json + fmt::format(R"(,"weight":{}}}}})", weight);
}

}  // namespace trpc::internal
