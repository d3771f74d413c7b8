#include "trpc/internal/admin/state_views.h"

#include <fmt/core.h>
#include <spdlog/logger.h>

#include <algorithm>
#include <array>
#include <vector>

#include "trpc/codec/internal/json_text.h"
#include "trpc/config/internal/messages.h"
#include "trpc/config/internal/schema.h"
#include "trpc/config/internal/writer.h"
#include "trpc/internal/server/connection_report.h"
#include "trpc/internal/server/server.h"
#include "trpc/metrics_snapshot.h"

namespace trpc::internal {
namespace {

constexpr size_t kMostConnections = 200;
// In the order of LogLevel.
constexpr std::array<std::string_view, 6> kLevels = {"trace", "debug", "info", "warn", "error", "critical"};

Json Describe(const TlsInfo& tls) {
  return Json::Object({{"version", tls.version},
                       {"cipher", tls.cipher},
                       {"alpn", tls.alpn},
                       {"server_name", tls.server_name},
                       {"peer", tls.peer ? Json(tls.peer->subject) : Json()}});
}

Json Describe(const TcpCounts& tcp) {
  return Json::Object({{"received_bytes", tcp.received},
                       {"sent_bytes", tcp.sent},
                       {"unread_bytes", tcp.unread},
                       {"round_trip", Seconds(tcp.round_trip)},
                       {"idle", Seconds(tcp.idle)}});
}

Json Describe(const ConnectionReport& connection) {
  return Json::Object({{"id", connection.id},
                       {"peer", connection.peer.ToString()},
                       {"age", Seconds(connection.age)},
                       {"calls", connection.calls},
                       {"unsent_bytes", connection.unsent},
                       {"tls", connection.tls ? Describe(*connection.tls) : Json()},
                       {"tcp", connection.tcp ? Describe(*connection.tcp) : Json()}});
}

Json Describe(const ConfigNode& node) {
  if (node.kind() == ConfigNode::Kind::kEmpty) return {};
  if (node.kind() == ConfigNode::Kind::kScalar) return node.text();
  const std::vector<ConfigNode> children = node.children();
  if (node.kind() == ConfigNode::Kind::kList) return Json::Array(children, [](auto& item) { return Describe(item); });
  std::vector<Json::Member> members;
  members.reserve(children.size());
  for (const ConfigNode& child : children) members.emplace_back(child.key(), Describe(child));
  return Json::Object(members);
}

}  // namespace

Json ConnectionsView(const Subject& subject) {
  const auto row = [](const Server* server) {
    const ConnectionsReport report = server->ReportConnections(kMostConnections);
    return Json::Object({{"name", server->config().name},
                         {"protocol", server->config().protocol},
                         {"address", server->address().ToString()},
                         {"tls", server->tls() != nullptr},
                         {"open", report.open},
                         {"accepted", report.accepted},
                         {"max_conn_num", server->config().max_conn_num},
                         {"connections", Json::Array(report.busiest, [](auto& one) { return Describe(one); })}});
  };
  return Json::Object({{"servers", Json::Array(subject.servers, row)}});
}

Json BackendsView(const App& app) {
  const auto backend_row = [](const BackendState& backend) {
    constexpr std::array kHealth = {"healthy", "failing", "unreachable"};
    return Json::Object({{"address", backend.endpoint.address.ToString()},
                         {"weight", backend.endpoint.weight},
                         {"health", kHealth.at(static_cast<size_t>(backend.health))},
                         {"in_flight", backend.in_flight},
                         {"latency", backend.latency ? Json(Seconds(*backend.latency)) : Json()},
                         {"failures", backend.failures},
                         {"last_failure", backend.last_failure}});
  };
  const auto row = [&](const ClientState& client) {
    return Json::Object({{"name", client.name},
                         {"selector_name", client.selector_name},
                         {"target", client.target},
                         {"backends", Json::Array(client.backends, backend_row)}});
  };
  return Json::Object({{"clients", Json::Array(app.clients(), row)}});
}

Json RecentCallsView(const App& app) {
  const auto row = [](const RecentCall& call) {
    return Json::Object({{"unix_milliseconds", call.end_time.time_since_epoch() / std::chrono::milliseconds(1)},
                         {"side", CallSideName(call.side)},
                         {"service", call.service},
                         {"method", call.method},
                         {"peer", call.peer},
                         {"duration", Seconds(call.duration)},
                         {"slow", call.slow},
                         {"code", StatusCodeName(call.code)},
                         {"app_code", call.app_code},
                         {"message", call.message},
                         {"trace_id", call.trace_id.ToString()},
                         {"sampled", call.sampled}});
  };
  return Json::Object({{"slow_call_time", Seconds(app.config().metrics.slow_call_time)},
                       {"calls", Json::Array(app.metrics().RecentCalls(), row)}});
}

Result<Json> ConfigView(const Config& config) {
  Config copy = config;
  const std::string yaml = WriteYaml([&copy](Keys& keys) { DeclareConfig(keys, copy); });
  const Result<ConfigNode> tree = ConfigNode::Parse(yaml, "the printed config");
  if (!tree.ok()) return tree.status();
  return Json::Object({{"yaml", yaml},
                       {"config", Describe(*tree)},
                       {"ineffective_keys", Json::Array(config.ineffective_keys)},
                       {"application_keys", Json::Array(config.unchecked_keys)}});
}

Json LogView(const Logger& logger) {
  const auto level = static_cast<size_t>(logger.native().level());
  return Json::Object({{"level", level < kLevels.size() ? kLevels[level] : "off"}, {"levels", Json::Array(kLevels)}});
}

Status SetLogLevel(const Logger& logger, std::string_view json, const Address& asker) {
  JsonScanner scanner(json);
  std::string name;
  const auto member = [&](const std::string& key) {
    return key == "level" ? scanner.TakeString(name) : scanner.SkipValue(1);
  };
  if (!scanner.TakeObject(member) || !scanner.AtEnd()) return Invalid(R"(the body must be like {"level": "debug"})");
  const auto* const found = std::ranges::find(kLevels, Fold(name));
  if (found == kLevels.end()) {
    const std::vector<std::string> known(kLevels.begin(), kLevels.end());
    return Invalid(fmt::format("{} is not one of the levels {}", Quote(name), Join(known)));
  }
  // It is told at the lower of the two levels, and so is written unless both are above a warning.
  const auto level = static_cast<spdlog::level::level_enum>(found - kLevels.begin());
  logger.native().set_level(std::min(level, logger.native().level()));
  logger.Warning("{} sets the log level to {}", asker.ToString(), *found);
  logger.native().set_level(level);
  return {};
}

}  // namespace trpc::internal
