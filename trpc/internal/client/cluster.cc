#include "trpc/internal/client/cluster.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <functional>
#include <random>
#include <shared_mutex>
#include <thread>
#include <utility>

#include "trpc/codec/wire_code.h"
#include "trpc/internal/client/client_connection.h"
#include "trpc/internal/client/race.h"
#include "trpc/internal/observe/client_observer.h"
#include "trpc/runtime/internal/worker.h"

namespace trpc::internal {
namespace {

// Leaves out those without a weight and, of those with one address, all but the first.
std::vector<Endpoint> Normalize(std::vector<Endpoint> endpoints) {
  absl::flat_hash_set<std::string> seen;
  std::vector<Endpoint> kept;
  for (Endpoint& endpoint : endpoints) {
    const std::string address = endpoint.address.ToString();
    if (endpoint.weight == 0 || !seen.insert(address).second) continue;
    endpoint.weight = std::min(endpoint.weight, Endpoint::kMaxWeight);
    if (endpoint.authority.empty()) endpoint.authority = endpoint.address.family() == AF_UNIX ? "localhost" : address;
    kept.push_back(std::move(endpoint));
  }
  return kept;
}

uint64_t KeyOf(std::string_view routing_key) { return routing_key.empty() ? 0 : StableHash(routing_key); }

bool MayRace(const ClientCall& call, const ClientConfig& config) {
  const Frame& frame = call.frame;
  return frame.status.ok() && frame.kind == Frame::Kind::kUnary && !frame.one_way && IsIdempotent(call, config);
}

}  // namespace

Cluster::Cluster(ClientConfig config, std::string caller, std::shared_ptr<const Protocol> protocol,
                 std::shared_ptr<const TlsContext> tls, std::span<Runtime* const> runtimes)
    : config_(std::move(config)),
      caller_(std::move(caller)),
      protocol_(std::move(protocol)),
      tls_(std::move(tls)),
      pooled_(!config_.is_conn_complex || config_.conn_type == ConnType::kShort || !protocol_->multiplexes()),
      default_places_(runtimes.front()->polling_groups().size()) {
  // So that clients which start together do not all choose alike.
  uint64_t seed = std::random_device()();
  absl::flat_hash_map<const Group*, std::vector<Place*>> feeders;
  for (const Runtime* runtime : runtimes) {
    for (Group* group : runtime->polling_groups()) {
      feeders[&group->handlers()].push_back(&places_.emplace_back(*this, *group, seed++));
    }
  }
  // Handle threads divide the IO threads among them.
  for (const auto& [handlers, places] : feeders) {
    size_t turn = 0;
    for (const auto& worker : handlers->workers()) place_of_[worker.get()] = places[turn++ % places.size()];
  }
}

void Cluster::Observe(const ClientObserver& observer) {
  for (Place& place : places_) place.set_observer(std::make_shared<const ClientObserver>(observer));
}

ClientCall::Pointer Cluster::NewCall(std::string_view method, const CallOptions& options) const {
  ClientCall::Pointer call = ClientCall::Take();
  Frame& frame = call->frame;
  frame.method = method;
  frame.caller = caller_;
  frame.callee = config_.callee_name.empty() ? config_.name : config_.callee_name;
  frame.format = {.content_type = options.content_type, .compression = options.compression};
  if (!options.metadata.empty()) frame.metadata = options.metadata;
  if (!options.attachment.empty()) frame.attachment.Link(options.attachment);

  const TimePoint now = Clock::now();
  const TimePoint own = options.timeout ? After(*options.timeout, now) : Limit(now, config_.timeout);
  call->started = now;
  call->deadline = std::min(own, options.deadline);
  call->inherited_deadline = options.deadline < own;
  call->cancellation = options.cancellation;
  call->idempotent = options.idempotent;
  call->backup_delay = options.backup_request_delay.value_or(config_.backup_request_delay);
  call->extras = options.reply_extras;
  call->max_reply_size = config_.max_packet_size;
  if (call->deadline <= now) {
    call->Fail(TimedOut(*call).WithNotRun());
  } else if (options.cancellation.stop_requested()) {
    call->Fail(Cancelled().WithNotRun());
  } else {
    call->UpdateTimeout(now);
  }
  return call;
}

bool Cluster::Start(ClientCall& call, std::string_view routing_key) {
  Worker* worker = Worker::Current();
  std::shared_lock<std::shared_mutex> outsider;
  Place* place = nullptr;
  if (const auto own = place_of_.find(worker); own != place_of_.end()) {
    place = own->second;
  } else {
    // Always the same for a thread, so that its calls keep their order.
    place = &places_[std::hash<std::thread::id>()(std::this_thread::get_id()) % default_places_];
    outsider = place->LetOutsiderIn();
  }
  if (place->observer() != nullptr) call.BeginObserving(place->observer());
  if (call.backup_delay > Duration() && MayRace(call, config_)) [[unlikely]] {
    Race::Start(call, *place, KeyOf(routing_key));
    return true;
  }
  ClientConnection* connection = nullptr;
  if (call.frame.status.ok()) [[likely]] {
    connection = place->only_way();
    if (connection == nullptr) connection = place->Route(call, KeyOf(routing_key));
  }
  if (connection != nullptr) {
    Waiter* const waiter = call.waiter;
    const bool taken_over = call.frame.one_way &&
                            connection->TakeCredit(sizeof call + call.frame.body.size() + call.frame.attachment.size());
    const bool waits = waiter != nullptr && !taken_over;
    if (waits) {
      if (worker != nullptr) worker->LeaveUserCode();
    } else {
      call.waiter = nullptr;
      call.KeepMethod();
    }
    if (connection->Hand(call, /*write_now=*/waits && worker == nullptr && !has_streams_.load())) return !taken_over;
    call.waiter = waiter;
    call.Fail(Stopped().WithNotRun());
  }
  if (call.waiter == nullptr) call.KeepMethod();
  call.End(nullptr);
  return true;
}

void Cluster::Update(std::vector<Endpoint> endpoints) {
  endpoints = Normalize(std::move(endpoints));
  const std::lock_guard lock(roster_mutex_);
  if (endpoints.empty() || (roster_ != nullptr && *roster_ == endpoints)) return;
  roster_ = std::make_shared<const std::vector<Endpoint>>(std::move(endpoints));
  for (Place& place : places_) place.Update(roster_, /*fixed=*/false);
}

void Cluster::FixEndpoints() {
  const std::lock_guard lock(roster_mutex_);
  for (Place& place : places_) place.Update(roster_, /*fixed=*/true);
}

ClientState Cluster::State() {
  ClientState state{.name = config_.name, .selector_name = config_.selector_name, .target = config_.target};
  const std::lock_guard lock(roster_mutex_);
  if (roster_ == nullptr) return state;
  for (const Endpoint& endpoint : *roster_) state.backends.push_back({.endpoint = endpoint});
  for (Place& place : places_) place.Report(roster_, state.backends);
  return state;
}

void Cluster::Enter(ClientPhase phase) {
  closing_.request_stop();
  for (Place& place : places_) place.Enter(phase);
}

bool Cluster::WaitUntilClosed(TimePoint deadline) {
  std::unique_lock lock(closed_mutex_);
  return closed_.wait_until(lock, deadline, [this] { return closed_places_ == places_.size(); });
}

void Cluster::OnPlaceClosed() {
  const std::lock_guard lock(closed_mutex_);
  if (++closed_places_ == places_.size()) closed_.notify_all();
}

Status Cluster::Stopped() {
  return Status(StatusCode::kUnavailable, "the client has stopped").WithWireCode(wire_code::kNetwork);
}

}  // namespace trpc::internal
