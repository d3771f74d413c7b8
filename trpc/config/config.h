#pragma once

// Everything an App can be told, as plain values. A YAML file fills it, or a program does.

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "trpc/config/admin.h"
#include "trpc/config/fleet.h"
#include "trpc/config/logging.h"
#include "trpc/config/node.h"
#include "trpc/config/observing.h"
#include "trpc/config/overload.h"
#include "trpc/plugins.h"
#include "trpc/runtime/net/tls.h"
#include "trpc/runtime/result.h"
#include "trpc/runtime/thread_model.h"

namespace trpc {

// One named instance of a thread model.
struct ThreadModelConfig {
  std::string instance_name = "default";
  std::shared_ptr<const ThreadModel> model{};
  // Only from a file: the name under `global.threadmodel`, what holds the entry's keys, and "file:line".
  std::string type{};
  std::shared_ptr<ThreadModelFactory> factory{};
  std::string origin{};
};

// By a filter's name, the factory that holds its keys.
using FilterSettings = std::map<std::string, std::shared_ptr<FilterFactory>>;

// Which calls run one at a time and in order.
enum class Dispatch : uint8_t {
  // By key if the service was given a key function, else by connection on a protocol that exchanges messages, else by
  // service on the actor model, else concurrent.
  kAuto,
  kConcurrent,
  kConnection,
  kKey,
  kService,
};

// An entry of `server.service`. A time of zero means no limit.
struct ServiceConfig {
  // Such entries share their connections, and so must agree in everything but their names and filters.
  bool SharesAddress(const ServiceConfig& other) const {
    return unix_path == other.unix_path && (!unix_path.empty() || (port != 0 && port == other.port && ip == other.ip));
  }
  friend bool operator==(const ServiceConfig&, const ServiceConfig&) = default;

  std::string name{};
  std::string protocol = "auto";
  std::string ip = "127.0.0.1";
  // 0 takes any free port.
  uint16_t port = 0;
  // If set, used in place of `ip` and `port`.
  std::string unix_path{};
  // Empty for the first instance.
  std::string threadmodel_instance_name{};
  size_t max_conn_num = 10'000;
  size_t max_packet_size = 10'000'000;
  std::chrono::milliseconds idle_time{60'000};
  // The longest a call may take, whatever its caller allows.
  std::chrono::milliseconds timeout{0};
  // The longest a call may wait for its handler to start.
  std::chrono::milliseconds queue_timeout{5'000};
  // Whether calls that have queued for long are refused while others are missing their deadlines.
  bool adaptive_limit = true;
  // Whether to ignore the deadlines that callers send.
  bool disable_request_timeout = false;
  // Unsent bytes at which a connection stops reading and starting handlers.
  size_t send_queue_capacity = size_t{8} << 20;
  // The most streams that one connection has open.
  uint32_t max_stream_num = 1024;
  // The bytes of one stream's messages that wait for its reader before the writer has to.
  uint32_t stream_max_window_size = 256 << 10;
  // The longest a stream's handler waits for a message, unless it says otherwise.
  std::chrono::milliseconds stream_read_timeout{0};
  Dispatch dispatch = Dispatch::kAuto;
  // The most handlers that have started and not finished. 0 is no cap.
  size_t dispatch_pool_size = 0;
  // The most calls that wait under one key. A connection with a call for a full key stops reading.
  size_t dispatch_queue_length = 1024;
  // Whether each key's handlers always run on the same thread. Needs the separate or merge model.
  bool dispatch_pin_keys = false;
  // How often to send the protocol's heartbeat. With one, only input keeps a connection from being idle.
  std::chrono::milliseconds heartbeat_interval{0};
  // Whether gRPC's standard services are served too.
  bool health_service = true;
  bool reflection = true;
  // They run after ServerConfig::filters.
  std::vector<std::string> filters{};
  // In place of Config::filter_settings.
  FilterSettings filter_settings{};
  TlsOptions ssl{};
  // "file:line", for messages. Empty if the entry is not from a file.
  std::string origin{};
};

struct ServerConfig {
  // Calls that this process makes name their caller "trpc.<app>.<server>".
  std::string app{};
  std::string server{};
  std::chrono::milliseconds stop_max_wait_time{5'000};
  // Where entries are announced while they listen. Empty for nowhere.
  std::string registry_name{};
  // How long a stop goes on serving after it has withdrawn them.
  std::chrono::milliseconds withdraw_wait_time{500};
  // The bytes that all connections together may hold.
  size_t memory_budget = size_t{256} << 20;
  // The names of the filters of every entry.
  std::vector<std::string> filters{};
  std::vector<ServiceConfig> services{};
  AdminConfig admin{};
};

// An entry of `client.service`. A time of zero means no limit.
struct ClientConfig {
  std::string name{};
  // What the resolver that `selector_name` names turns into endpoints.
  std::string target{};
  std::string selector_name = "direct";
  LoadBalance load_balance = LoadBalance::kTwoChoices;
  std::string protocol = "trpc";
  std::chrono::milliseconds timeout{5'000};
  std::chrono::milliseconds connect_timeout{3'000};
  // Below the server's default, so that the server does not close a connection just as a call goes out.
  std::chrono::milliseconds idle_time{50'000};
  // How long a server that has calls may be silent before it is sent the protocol's heartbeat.
  std::chrono::milliseconds heartbeat_interval{0};
  size_t max_packet_size = 10'000'000;
  ConnType conn_type = ConnType::kLong;
  // Whether calls share a connection, where the protocol can. If not, they take turns in a pool.
  bool is_conn_complex = true;
  // The size of one poller's pool for one endpoint.
  size_t max_conn_num = 64;
  // Beside those that the .proto file marks: "Method", "/package.Service/Method", or "*" for all.
  std::vector<std::string> idempotent_methods{};
  // Not counting endpoints that are unreachable or stopping.
  uint32_t max_attempts = 3;
  // Zero is never.
  std::chrono::milliseconds backup_request_delay{0};
  RetryLimit retry_limit{};
  // Bytes of requests waiting to be sent at which a connection refuses more calls.
  size_t send_queue_capacity = size_t{64} << 20;
  // As for a server.
  uint32_t stream_max_window_size = ServiceConfig().stream_max_window_size;
  std::chrono::milliseconds stream_read_timeout{0};
  // Empty to use the calling worker's own instance, or else the first.
  std::string threadmodel_instance_name{};
  // Sent as the callee. Empty for `name`.
  std::string callee_name{};
  // They run after Config::client_filters.
  std::vector<std::string> filters{};
  // In place of Config::filter_settings.
  FilterSettings filter_settings{};
  TlsOptions ssl{};
  std::string origin{};
};

struct Config {
  // If empty, fiber on the CPUs that the process may use.
  std::vector<ThreadModelConfig> thread_models{};
  ServerConfig server{};
  std::vector<ClientConfig> clients{};
  // The names of the filters of every client.
  std::vector<std::string> client_filters{};
  FilterSettings filter_settings{};
  OverloadConfig overload{};
  MetricsConfig metrics{};
  TracingConfig tracing{};
  // The framework's own log.
  LogConfig log{};
  // The other entries of `plugins.log.default`, for the application to give to MakeLogger.
  std::vector<LogConfig> other_logs{};
  // Whether clients leave out the IPv6 addresses of host names.
  bool exclude_ipv6 = false;
  // How often the "domain" resolver looks its names up.
  std::chrono::milliseconds domain_refresh_interval{5'000};
  EtcdConfig etcd{};
  // What a registry is told of an entry that listens on every address. Empty if it was not given.
  std::string local_ip{};
  Plugins plugins{};

  // The whole file, from which the application reads its own sections.
  ConfigNode document{};
  // The paths of those sections.
  std::vector<std::string> unchecked_keys{};
  // Keys of the file that were accepted but change nothing here.
  std::vector<std::string> ineffective_keys{};
};

// Reads YAML, as docs/configuration.md describes it. An error names the file, the line and the cause.
Result<Config> LoadConfig(const std::string& path, Plugins plugins = {});
// The same from memory. `name` stands for the file in messages.
Result<Config> ParseConfig(std::string_view text, std::string_view name, Plugins plugins = {});

// Holds a config that was built in code to the rules of a file.
Status Validate(const Config& config);
// The same for one client's entry, which may name the instances and plugins of `config`.
Status Validate(const ClientConfig& client, const Config& config);

}  // namespace trpc
