#include "trpc/config/internal/schema.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "trpc/codec/codec.h"
#include "trpc/config/internal/admin_keys.h"
#include "trpc/config/internal/filter_keys.h"
#include "trpc/config/internal/fleet_keys.h"
#include "trpc/config/internal/messages.h"
#include "trpc/config/internal/observe_keys.h"
#include "trpc/config/internal/ssl_keys.h"
#include "trpc/runtime/actor/keyed_queue.h"
#include "trpc/runtime/net/address.h"
#include "trpc/runtime/net/interface.h"

namespace trpc::internal {
namespace {

constexpr Range kPacketSizes{1, Range::Of<uint32_t>().max};

// A key of which only some values are supported, all with the same effect.
Key& AddFixed(Keys& keys, std::string_view name, const std::vector<std::string>& words, std::string_view help) {
  return keys.AddChoice(name, keys.Local(words.front()), words, help);
}

// A switch that is supported only when it is on.
void AddAlwaysOn(Keys& keys, std::string_view name, std::string_view feature_when_off, std::string_view help) {
  bool& on = keys.Local(true);
  keys.Add(name, on, help).Check([&on, feature_when_off] { return on ? Status() : Unsupported(feature_when_off); });
}

std::vector<std::string> ProtocolsOfClients(const Plugins& plugins) {
  std::vector<std::string> names = plugins.protocol_names();
  std::erase_if(names, [&plugins](const std::string& name) { return !plugins.FindProtocol(name)->has_client(); });
  return names;
}

void AddProtocol(Keys& keys, std::string& protocol, const std::vector<std::string>& names) {
  keys.AddChoice("protocol", protocol, names, "Or one that the application registers. See [Protocols](protocols.md).")
      .Lacks({"redis"});
  AddFixed(keys, "network", {"tcp"}, "Also for Unix sockets.").Lacks({"udp", "tcp,udp"});
}

// In tRPC-Cpp, 0 lifts the limit. Here every queue has one.
void AddSendQueueCapacity(Keys& keys, size_t& capacity, size_t standard, std::string_view help) {
  keys.Add("send_queue_capacity", capacity, help)
      .OnRead([&capacity, standard] {
        if (capacity == 0) capacity = standard;
        return Status();
      })
      .Check([&capacity] { return capacity > 0 ? Status() : Invalid("must be at least 1"); });
}

Status TakeIpOfInterface(const std::string& nic, sa_family_t family, std::string& ip) {
  Result<std::string> found = InterfaceIp(nic, family);
  if (found.ok()) ip = *found;
  return found.status();
}

void DeclareGlobal(Keys& keys, Config& config) {
  keys.AddSection("threadmodel", [&config](Keys& models) { DeclareThreadModels(models, config); });
  keys.Add("local_ip", config.local_ip, "This host's address, for a registry to announce. Nothing listens on it.")
      .Check([&config] { return config.local_ip.empty() ? Status() : Address::FromIp(config.local_ip, 0).status(); });
  auto& nic = keys.Local<std::optional<std::string>>();
  keys.Add("local_nic", nic, "A network interface whose IPv4 address is `local_ip`, unless that is given.")
      .OnRead([&config, &nic] {
        const std::string name = nic.value_or("");
        return name.empty() || !config.local_ip.empty() ? Status() : TakeIpOfInterface(name, AF_INET, config.local_ip);
      });
  keys.Ignore({"namespace", "env_name", "container_name", "enable_set", "full_set_name", "enable_runtime_report",
               "report_runtime_info_interval", "periphery_task_scheduler_thread_num",
               "inner_periphery_task_scheduler_thread_num", "thread_disable_process_name", "enable_version_report",
               "coroutine", "tvar", "rpcz"});
  keys.AddSection("buffer_pool", [](Keys& pool) { pool.Ignore({"mem_pool_threshold", "block_size"}); });
  keys.AddSection("heartbeat", [](Keys& heartbeat) {
    heartbeat.Ignore({"enable_heartbeat", "thread_heartbeat_time_out", "heartbeat_report_interval"});
  });
}

template <typename Entry>
void AddHeartbeat(Keys& keys, Entry& entry, const Config& config, std::string_view help) {
  keys.Add("heartbeat_interval", entry.heartbeat_interval, help).Check([&entry, &config] {
    const std::shared_ptr<const Protocol> protocol = config.plugins.FindProtocol(entry.protocol);
    if (entry.heartbeat_interval.count() == 0 || !protocol || protocol->has_heartbeat()) return Status();
    return Invalid(fmt::format("the protocol {} has no heartbeat", Quote(entry.protocol)));
  });
}

void DeclareListenAddress(Keys& keys, ServiceConfig& service) {
  struct Given {
    bool ip = false;
    std::optional<std::string> nic{};
    std::optional<bool> ipv6{};
    std::optional<bool> unix_socket{};
  };
  auto& given = keys.Local<Given>();
  const auto on_unix_socket = [&service, &given] { return given.unix_socket.value_or(!service.unix_path.empty()); };
  keys.Add("ip", service.ip, "An IPv4 or IPv6 address. `0.0.0.0` or `::` takes calls from other hosts too.")
      .IgnoredIf(on_unix_socket)
      .OnRead([&] {
        given.ip = !service.ip.empty();
        return Status();
      })
      .Check([&service] {
        if (!service.unix_path.empty()) return Status();
        if (service.ip.empty()) return Invalid("is empty; write 127.0.0.1 for this host only, or 0.0.0.0 for any");
        return Address::FromIp(service.ip, 0).status();
      });
  keys.Add("is_ipv6", given.ipv6, "Whether `nic` and the default `ip` mean an IPv6 address.").OnRead([&] {
    if (given.ipv6 != true) return Status();
    if (!given.ip && !service.ip.empty()) service.ip = "::1";
    if (!given.ip || service.ip.find(':') != std::string::npos) return Status();
    return Invalid(fmt::format("is true, but the ip {} is not an IPv6 address", Quote(service.ip)));
  });
  keys.Add("nic", given.nic, "A network interface whose address is `ip`, unless that is given.").OnRead([&] {
    const std::string name = given.nic.value_or("");
    if (name.empty() || given.ip) return Status();
    return TakeIpOfInterface(name, given.ipv6 == true ? AF_INET6 : AF_INET, service.ip);
  });
  keys.Add("port", service.port, "0 takes any free port.").IgnoredIf(on_unix_socket);
  keys.AddChoice("socket_type", given.unix_socket, {{"net", false}, {"unix", true}},
                 "Whether to listen on `ip` and `port` or on `unix_path`. By default, on `unix_path` if it is given.")
      .OnRead([&] {
        if (given.unix_socket == false) service.unix_path.clear();
        return given.unix_socket == true && service.unix_path.empty() ? Invalid("unix needs a unix_path") : Status();
      });
  keys.Add("unix_path", service.unix_path, "The path of a Unix socket.")
      .IgnoredIf([&given] { return given.unix_socket == false; })
      .Check([&service] {
        return service.unix_path.empty() ? Status() : Address::FromUnixPath(service.unix_path).status();
      });
}

void DeclareDispatch(Keys& keys, ServiceConfig& service) {
  using enum Dispatch;
  keys.AddChoice(
      "dispatch", service.dispatch,
      {{"auto", kAuto}, {"concurrent", kConcurrent}, {"connection", kConnection}, {"key", kKey}, {"service", kService}},
      "Which calls run one at a time and in order. See [Stateful services](stateful.md).");
  keys.Add("dispatch_pool_size", service.dispatch_pool_size,
           "The most handlers that have started and not finished, waiting ones included. 0 is no limit.");
  keys.Add("dispatch_queue_length", service.dispatch_queue_length, Range{1, KeyedQueueOptions::kMaxQueueLength},
           "The most calls that wait under one key. A connection with one more stops reading.");
  keys.Add("dispatch_pin_keys", service.dispatch_pin_keys,
           "Whether each key's handlers always run on the same thread. Needs the separate or merge model.")
      .Check([&service] {
        return service.dispatch_pin_keys && service.dispatch == kConcurrent
                   ? Invalid("\"dispatch: concurrent\" has no keys to pin")
                   : Status();
      });
}

void DeclareStreams(Keys& keys, uint32_t& window, std::chrono::milliseconds& read_timeout) {
  keys.Add("stream_max_window_size", window, Range{0, 1 << 30},
           "The bytes of one stream's messages that wait for its reader before the writer has to. 0 is the default.")
      .OnRead([&window] {
        if (window == 0) window = ServiceConfig().stream_max_window_size;
        return Status();
      })
      .Check([&window] { return window > 0 ? Status() : Invalid("must be at least 1"); });
  keys.Add("stream_read_timeout", read_timeout, "The longest a read from a stream waits. 0 is no limit.");
}

void DeclareService(Keys& keys, ServiceConfig& service, const Config& config, Names& names) {
  keys.KeepOrigin(service.origin);
  keys.Add("name", service.name, "What `App::Serve` finds the entry by.").Check([&] {
    return ClaimName(service.name, names);
  });
  AddProtocol(keys, service.protocol, config.plugins.protocol_names());
  DeclareListenAddress(keys, service);
  DeclareThreadModelChoice(keys, service.threadmodel_instance_name, config, "the first instance");
  keys.Add("max_conn_num", service.max_conn_num, Range{.min = 1}, "The most connections open at once.");
  keys.Add("max_packet_size", service.max_packet_size, kPacketSizes, "The largest request, in bytes.");
  keys.Add("idle_time", service.idle_time, "A connection that is idle for this long is closed. 0 is never.");
  keys.Add("timeout", service.timeout, "The longest a call may take, whatever its caller allows. 0 is no limit.");
  keys.Add("queue_timeout", service.queue_timeout, "The longest a call may wait for its handler. 0 is no limit.");
  keys.Add("adaptive_limit", service.adaptive_limit,
           "Whether calls that have queued for long are refused while others are missing their deadlines.");
  keys.Add("disable_request_timeout", service.disable_request_timeout, "Whether to ignore the callers' deadlines.");
  AddSendQueueCapacity(keys, service.send_queue_capacity, ServiceConfig().send_queue_capacity,
                       "Unsent bytes at which a connection stops reading and starting handlers. 0 is the default.");
  keys.Add("max_stream_num", service.max_stream_num, Range{1, 16'384}, "The most streams open on one connection.");
  DeclareStreams(keys, service.stream_max_window_size, service.stream_read_timeout);
  DeclareDispatch(keys, service);
  AddHeartbeat(keys, service, config,
               "How often to send a heartbeat, on `grpc` or a protocol that exchanges messages. 0 is never. With one, "
               "only input keeps a connection from being idle.");
  keys.Add("health_service", service.health_service, "Whether to serve [gRPC's health service](grpc.md#health).");
  keys.Add("reflection", service.reflection, "Whether to serve [gRPC's reflection](grpc.md#reflection).");
  keys.Ignore({"queue_size", "share_transport", "recv_buffer_size", "send_queue_timeout", "accept_thread_num"});
  DeclareFilterNames(keys, service.filters, config.plugins, "Its [filters](filters.md), after `server.filter`.");
  keys.AddSection("filter_config", [&service, &config](Keys& own) {
    DeclareEntryFilterSettings(own, service.filter_settings, service.filters, config.server.filters, config.plugins);
  });
  keys.AddSection("ssl", [&service](Keys& ssl) { DeclareServerSsl(ssl, service.ssl); });
}

void DeclareServer(Keys& keys, Config& config) {
  ServerConfig& server = config.server;
  keys.Add("app", server.app, "Calls that this process makes name their caller `trpc.<app>.<server>`.");
  keys.Add("server", server.server, "See `app`.");
  keys.Add("stop_max_wait_time", server.stop_max_wait_time, "How long a stop waits for the calls in flight.");
  DeclareRegistry(keys, server, config.plugins);
  keys.Add("memory_budget", server.memory_budget, Range{.min = 1 << 20},
           "The bytes that all connections together may hold. See [Overload](overload.md#memory).");
  DeclareFilterNames(keys, server.filters, config.plugins, "The [filters](filters.md) of every entry, in order.");
  keys.AddSections("service", server.services, [&config, &names = keys.Local<Names>()](Keys& entry, auto& service) {
    DeclareService(entry, service, config, names);
  });
  keys.Ignore({"enable_server_stats", "server_stats_interval", "bin_path", "conf_path", "data_path"});
  DeclareAdmin(keys, config);
}

void DeclareClients(Keys& keys, Config& config) {
  DeclareFilterNames(keys, config.client_filters, config.plugins, "The [filters](filters.md) of every client.");
  keys.AddSections("service", config.clients, [&config, &names = keys.Local<Names>()](Keys& entry, auto& client) {
    entry.Add("name", client.name, "What `App::Connect` finds the entry by.").Check([&] {
      return ClaimName(client.name, names);
    });
    DeclareClient(entry, client, config);
  });
}

void DeclarePlugins(Keys& keys, Config& config) {
  keys.AllowOthers();
  keys.AddSection("log", [&config](Keys& logs) { DeclareLogs(logs, config); });
  DeclareNamingPlugins(keys, config);
  keys.Ignore({"loadbalance"});
  DeclareObserving(keys, config);
  DeclareFilterPlugins(keys, config);
}

}  // namespace

Status ClaimName(const std::string& name, Names& taken) {
  if (taken.insert(name).second) return {};
  if (name.empty()) return Invalid("is missing here and in an earlier entry; give each a name");
  return Invalid(fmt::format("{} is also the name of an earlier entry", Quote(name)));
}

void DeclareClient(Keys& keys, ClientConfig& client, const Config& config) {
  keys.KeepOrigin(client.origin);
  DeclareEndpoints(keys, client, config.plugins);
  AddProtocol(keys, client.protocol, ProtocolsOfClients(config.plugins));
  DeclareThreadModelChoice(keys, client.threadmodel_instance_name, config, "the caller's own instance, or the first");
  keys.Add("callee_name", client.callee_name, "The callee that requests name.").Automatic("the entry's name");
  keys.Add("timeout", client.timeout, "For a call that sets none of its own. 0 is no limit.");
  keys.Add("connect_timeout", client.connect_timeout, "The longest that connecting may take. 0 is no limit.");
  keys.Add("idle_time", client.idle_time, "A connection that is idle for this long is closed. 0 is never.");
  AddHeartbeat(
      keys, client, config,
      "How long a server that has calls may be silent before it gets a [ping](grpc.md#keepalive). 0 is never.");
  keys.Add("max_packet_size", client.max_packet_size, kPacketSizes, "The largest request or reply, in bytes.");
  AddSendQueueCapacity(keys, client.send_queue_capacity, ClientConfig().send_queue_capacity,
                       "Unsent bytes at which a connection refuses more calls. 0 is the default.");
  DeclareStreams(keys, client.stream_max_window_size, client.stream_read_timeout);
  DeclareConnections(keys, client);
  DeclareRetries(keys, client);
  AddAlwaysOn(keys, "allow_reconnect", "clients that do not reconnect", "`false` is refused.");
  keys.Ignore({"load_balance_type", "callee_set_name", "namespace", "is_reconnection", "recv_buffer_size",
               "send_queue_timeout", "request_timeout_check_interval", "disable_servicerouter", "support_pipeline",
               "fiber_pipeline_connector_queue_size", "fiber_connpool_shards", "endpoint_hash_bucket_size"});
  DeclareFilterNames(keys, client.filters, config.plugins, "Its [filters](filters.md), after `client.filter`.");
  keys.AddSection("filter_config", [&client, &config](Keys& own) {
    DeclareEntryFilterSettings(own, client.filter_settings, client.filters, config.client_filters, config.plugins);
    DeclareRetryLimit(own, client.retry_limit);
  });
  keys.Refuse("redis", "Redis");
  keys.AddSection("ssl", [&client](Keys& ssl) { DeclareClientSsl(ssl, client.ssl); });
}

void DeclareConfig(Keys& keys, Config& config) {
  keys.AllowOthers();
  // First, since services and clients name its thread models.
  keys.AddSection("global", [&config](Keys& global) { DeclareGlobal(global, config); });
  keys.AddSection("server", [&config](Keys& server) { DeclareServer(server, config); });
  keys.AddSection("client", [&config](Keys& clients) { DeclareClients(clients, config); });
  keys.AddSection("plugins", [&config](Keys& plugins) { DeclarePlugins(plugins, config); });
}

}  // namespace trpc::internal
