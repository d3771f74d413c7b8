#include "trpc/app.h"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "trpc/internal/admin/admin.h"
#include "trpc/internal/client/clients.h"
#include "trpc/internal/filter/filter_set.h"
#include "trpc/internal/filter/filtered_client.h"
#include "trpc/internal/find_entry.h"
#include "trpc/internal/observe/exporter.h"
#include "trpc/internal/observe/observer.h"
#include "trpc/internal/overload/limit_filters.h"
#include "trpc/internal/overload/memory_budget.h"
#include "trpc/internal/server/announcements.h"
#include "trpc/internal/server/server.h"
#include "trpc/internal/standard/health.h"
#include "trpc/internal/standard/services.h"
#include "trpc/runtime/internal/sanitizers.h"
#include "trpc/runtime/models/fiber.h"
#include "trpc/runtime/net/internal/tls/context.h"

namespace trpc {
namespace {

using internal::FindEntry;
using internal::Server;

template <typename Entry>
Status Blame(const Entry& entry, std::string_view section, Status status) {
  const std::string place = entry.name.empty() ? std::string(section) : fmt::format("{} \"{}\"", section, entry.name);
  return std::move(status).WithContext(entry.origin.empty() ? place : fmt::format("{}: {}", entry.origin, place));
}

}  // namespace

struct App::State {
  enum class Phase : uint8_t { kCreated, kStarted, kStopped };
  struct Entry {
    ServiceConfig config;
    Server* server = nullptr;
    bool served = false;
  };

  size_t InstanceIndex(std::string_view name) const {
    const auto& models = config.thread_models;
    return name.empty() ? 0 : std::ranges::find(models, name, &ThreadModelConfig::instance_name) - models.begin();
  }

  // Entries with one address share a server.
  void AddEntry(const ServiceConfig& entry) {
    auto server =
        std::ranges::find_if(servers, [&](const auto& other) { return other->config().SharesAddress(entry); });
    if (server == servers.end()) {
      const size_t instance = InstanceIndex(entry.threadmodel_instance_name);
      server = servers.insert(
          server, std::make_unique<Server>(entry, config.plugins.FindProtocol(entry.protocol), *runtimes[instance],
                                           config.thread_models[instance].model->serializes_services(), *memory));
    }
    entries.push_back({.config = entry, .server = server->get()});
  }

  Status StartAdmin(const App& app) {
    if (!config.server.admin.port) return {};
    internal::Subject subject{.app = app, .health = *health, .runtimes = {}, .servers = {}};
    for (const auto& runtime : runtimes) subject.runtimes.push_back(runtime.get());
    for (const auto& server : servers) subject.servers.push_back(server.get());
    Result<std::unique_ptr<internal::Admin>> started = internal::Admin::Start(std::move(subject));
    if (!started.ok()) return std::move(started).status().WithContext("server.admin_port");
    admin = *std::move(started);
    return {};
  }

  bool WaitUntilIdle(TimePoint deadline) const {
    // Twice, since the tasks of one runtime may post to another.
    const auto idle = [deadline](const auto& runtime) { return runtime->Drain(deadline); };
    return std::ranges::all_of(runtimes, idle) && (runtimes.size() == 1 || std::ranges::all_of(runtimes, idle));
  }

  bool WaitUntilEnded(TimePoint deadline) const {
    const auto empty = [deadline](const auto& server) { return server->WaitUntilEmpty(deadline); };
    return WaitUntilIdle(deadline) && std::ranges::all_of(servers, empty);
  }

  Config config;
  Logger logger;
  std::stop_source stopping;
  std::shared_ptr<internal::HealthBoard> health = std::make_shared<internal::HealthBoard>();
  std::unique_ptr<internal::TlsContexts> tls;
  std::optional<internal::MemoryBudget> memory;
  std::unique_ptr<internal::FilterSet> filters;
  std::shared_ptr<internal::FilterHost> filter_host;
  // Shared with clients, which may outlive the App.
  std::shared_ptr<internal::Observer> observer;
  std::unique_ptr<internal::Exporter> exporter;
  // Before the servers, so that services are destroyed while their runtimes still run.
  std::vector<std::unique_ptr<Runtime>> runtimes;
  std::vector<std::unique_ptr<Server>> servers;
  std::vector<Entry> entries;  // As config.server.services, or one default.
  std::vector<internal::ServedMethod> methods;
  std::unique_ptr<internal::Admin> admin;

  std::mutex stop_mutex;
  std::optional<Status> stop_result;
  std::mutex mutex;
  Phase phase = Phase::kCreated;
  internal::Clients clients;
  internal::Announcements announcements;  // Under `stop_mutex`.
};

Result<std::unique_ptr<App>> App::Create(Config config) {
  if (config.thread_models.empty()) config.thread_models.push_back({.model = std::make_shared<FiberModel>()});
  if (Status status = Validate(config); !status.ok()) return status;
  Result<Logger> logger = MakeLogger(config.log);
  if (!logger.ok()) return std::move(logger).status();
  config.metrics.enable |= config.server.admin.port.has_value();
  return Create(std::move(config), *std::move(logger));
}

Result<std::unique_ptr<App>> App::Create(Config config, Logger logger) {
  const Result<Topology> topology = Topology::Detect();
  if (!topology.ok()) return topology.status();

  auto state = std::make_unique<State>();
  state->config = std::move(config);
  state->logger = std::move(logger);
  state->tls = std::make_unique<internal::TlsContexts>(state->logger);
  state->memory.emplace(state->config.server.memory_budget);
  state->filters = std::make_unique<internal::FilterSet>(state->config, state->logger);
  if (Status status = state->filters->MakeAll(); !status.ok()) return status;
  state->observer = std::make_shared<internal::Observer>(state->config);
  if (const internal::Tracer* tracer = state->observer->tracer()) {
    auto exporter = internal::Exporter::Start(state->config, tracer->queue(), state->logger);
    if (!exporter.ok()) return std::move(exporter).status();
    state->exporter = *std::move(exporter);
  }
  if (const auto& keys = state->config.ineffective_keys; !keys.empty()) {
    state->logger.Info("these keys have no effect here: {}", absl::StrJoin(keys, ", "));
  }
  for (const ThreadModelConfig& instance : state->config.thread_models) {
    const std::string& name = instance.instance_name;
    const Result<Layout> layout = instance.model->Plan(*topology);
    const RuntimeOptions options{
        .name = name, .logger = state->logger, .measures_load = state->config.server.admin.port.has_value()};
    Result<std::unique_ptr<Runtime>> runtime = layout.ok() ? Runtime::Start(*layout, options) : layout.status();
    if (!runtime.ok()) return std::move(runtime).status().WithContext(fmt::format("thread model \"{}\"", name));
    state->logger.Info("thread model \"{}\": {}", name, layout->summary);
    state->runtimes.push_back(*std::move(runtime));
  }
  state->filter_host = std::make_shared<internal::FilterHost>(*state->runtimes.front());
  for (const ServiceConfig& entry : state->config.server.services) state->AddEntry(entry);
  return std::unique_ptr<App>(new App(std::move(state)));
}

App::App(std::unique_ptr<State> state) : state_(std::move(state)) {}

App::~App() {
  // Tasks that never ended may still use anything.
  if (!Stop().ok()) internal::LeakOnPurpose(state_.release());
}

Status App::Serve(std::shared_ptr<Service> service, ServeOptions options) {
  const std::lock_guard lock(state_->mutex);
  if (service == nullptr) return {StatusCode::kInvalidArgument, "the service is null"};
  if (state_->phase != State::Phase::kCreated) return {StatusCode::kFailedPrecondition, "Serve must come before Start"};
  const std::vector<ServiceConfig>& entries = state_->config.server.services;
  if (entries.empty() && state_->servers.empty()) state_->AddEntry({});
  const Result<size_t> index =
      entries.empty() ? size_t{0} : FindEntry(entries, "server.service", service->service_name(), options.name);
  if (!index.ok()) return index.status();
  State::Entry& entry = state_->entries[*index];
  options.name = entry.config.name;
  auto filters = state_->filters->ChainFor(entry.config);
  if (!filters.ok()) return std::move(filters).status();
  const std::span<const Method> methods = service->service_methods();
  if (Status status = entry.server->Add(std::move(service), std::move(options), *std::move(filters)); !status.ok()) {
    return Blame(entry.config, "server.service", std::move(status));
  }
  entry.served = true;
  for (const Method& method : methods) state_->methods.push_back({entry.config.name, method.path});
  return {};
}

Status App::Start() {
  const std::lock_guard stop_lock(state_->stop_mutex);
  std::unique_lock lock(state_->mutex);
  if (state_->phase != State::Phase::kCreated) return {StatusCode::kFailedPrecondition, "the App has already started"};
  for (const State::Entry& entry : state_->entries) {
    if (entry.served) continue;
    return Blame(entry.config, "server.service",
                 {StatusCode::kNotFound, "no service was given to Serve under this name"});
  }
  if (Status status = internal::CheckLimitsApply(state_->config, state_->methods); !status.ok()) return status;
  for (const auto& server : state_->servers) {
    Status status = server->Bind(*state_->tls);
    if (status.ok()) continue;
    for (const auto& bound : state_->servers) bound->Unbind();
    return Blame(server->config(), "server.service", std::move(status));
  }
  if (Status status = state_->StartAdmin(*this); !status.ok()) {
    for (const auto& bound : state_->servers) bound->Unbind();
    return status;
  }
  for (const auto& server : state_->servers) {
    for (const auto& served : server->router().services()) {
      state_->logger.Info("serving {} over {}{} on {}", served->service->service_name(), server->config().protocol,
                          server->tls() != nullptr ? " with TLS" : "", server->address().ToString());
    }
    internal::AddStandardServices(*server, state_->health);
    server->Observe(*state_->observer);
    server->Accept();
  }
  state_->phase = State::Phase::kStarted;
  // A registry may ask the App anything.
  lock.unlock();
  for (const State::Entry& entry : state_->entries) {
    Status status = state_->announcements.Add(*this, entry.config, *entry.server);
    if (!status.ok()) return Blame(entry.config, "server.service", std::move(status));
  }
  return {};
}

Result<Stub> App::OpenStubFor(std::string_view service_name, std::string_view name) {
  const Result<size_t> index = FindEntry(state_->config.clients, "client.service", service_name, name);
  if (!index.ok()) return index.status();
  return OpenStubFor(service_name, state_->config.clients[*index]);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): by value, as Connect takes it.
Result<Stub> App::OpenStubFor(std::string_view service_name, ClientConfig config) {
  if (Status status = Validate(config, state_->config); !status.ok()) return status;
  auto filters = state_->filters->ChainFor(config);
  if (!filters.ok()) return std::move(filters).status();
  std::vector<Runtime*> runtimes;
  for (const auto& runtime : state_->runtimes) runtimes.push_back(runtime.get());
  if (!config.threadmodel_instance_name.empty()) runtimes = {runtime(config.threadmodel_instance_name)};
  auto cluster = state_->clients.Open(*this, config, service_name, *state_->tls, runtimes);
  if (!cluster.ok()) return Blame(config, "client.service", std::move(cluster).status());
  return internal::FilteredClient::Wrap(Stub(*std::move(cluster)), *std::move(filters), config.timeout,
                                        state_->filter_host);
}

Status App::Stop() {
  State& state = *state_;
  const std::lock_guard stop_lock(state.stop_mutex);
  if (state.stop_result) {
    if (!state.stop_result->ok() && state.WaitUntilEnded(Clock::now()) &&
        (state.admin == nullptr || state.admin->Stop().ok())) {
      state.stop_result = Status();
    }
    return *state.stop_result;
  }
  // The last part of the time is for cancelled handlers to end in.
  const Duration allowed = state.config.server.stop_max_wait_time;
  const Duration grace = std::clamp<Duration>(allowed / 5, std::chrono::milliseconds(100), std::chrono::seconds(1));
  const TimePoint drain_by = After(allowed - grace);
  {
    const std::lock_guard lock(state.mutex);
    state.phase = State::Phase::kStopped;
  }
  state.health->Stop();
  // At least half of the time is left for draining.
  state.announcements.Withdraw(*this, After((allowed - grace) / 2));
  for (const auto& server : state.servers) server->Enter(Server::Phase::kDraining);
  state.stopping.request_stop();
  for (const auto& server : state.servers) server->WaitUntilEmpty(drain_by);
  for (const auto& server : state.servers) server->Enter(Server::Phase::kAborting);

  state.clients.Close(drain_by);

  state.filter_host->Close();
  const TimePoint end_by = std::max(drain_by, Clock::now()) + grace;
  bool ended = state.WaitUntilEnded(end_by);
  if (state.exporter != nullptr) state.exporter->Stop(end_by);
  // Last, so that it shows the drain.
  if (state.admin != nullptr) ended &= state.admin->Stop().ok();
  state.logger.Flush();
  return state.stop_result.emplace(
      ended ? Status() : Status(StatusCode::kDeadlineExceeded, "some tasks did not end within stop_max_wait_time"));
}

std::stop_token App::stopping() const { return state_->stopping.get_token(); }

void App::SetHealth(std::string_view service, bool serving) { state_->health->Set(service, serving); }

bool App::IsHealthy(std::string_view service) const {
  const std::lock_guard lock(state_->mutex);
  const bool served = service.empty() || std::ranges::any_of(state_->servers, [service](const auto& server) {
                        return std::ranges::any_of(server->router().services(), [service](const auto& known) {
                          return known->service->service_name() == service;
                        });
                      });
  return state_->health->Check(service, served) == internal::HealthBoard::State::kServing;
}

Result<Address> App::address(std::string_view name) const {
  const std::lock_guard lock(state_->mutex);
  for (const State::Entry& entry : state_->entries) {
    const Address& address = entry.server->address();
    if (address.family() != AF_UNSPEC && (name.empty() || entry.config.name == name)) return address;
  }
  return Status(StatusCode::kNotFound, fmt::format("no server.service entry \"{}\" listens", name));
}

Result<Address> App::admin_address() const {
  const std::lock_guard lock(state_->mutex);
  if (state_->admin == nullptr) return Status(StatusCode::kNotFound, "no admin port listens");
  return state_->admin->address();
}

Runtime* App::runtime(std::string_view instance_name) const {
  const size_t index = state_->InstanceIndex(instance_name);
  return index < state_->runtimes.size() ? state_->runtimes[index].get() : nullptr;
}

std::vector<ClientState> App::clients() const { return state_->clients.States(); }

const Config& App::config() const { return state_->config; }

const Logger& App::logger() const { return state_->logger; }

Metrics App::metrics() const { return Metrics(*state_->observer); }

}  // namespace trpc
