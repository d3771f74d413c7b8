#include "trpc/internal/client/cluster.h"

#include <algorithm>
#include <functional>
#include <thread>
#include <utility>

#include "trpc/codec/wire_code.h"
#include "trpc/internal/client/client_connection.h"
#include "trpc/runtime/internal/worker.h"

namespace trpc::internal {

Cluster::Cluster(ClientConfig config, std::string caller, std::shared_ptr<const Protocol> protocol,
                 std::vector<Address> endpoints, std::span<Runtime* const> runtimes)
    : config_(std::move(config)),
      caller_(std::move(caller)),
      protocol_(std::move(protocol)),
      endpoints_(std::move(endpoints)),
      default_places_(runtimes.front()->polling_groups().size()) {
  std::vector<Group*> groups;
  for (const Runtime* runtime : runtimes) std::ranges::copy(runtime->polling_groups(), std::back_inserter(groups));
  places_ = std::vector<Place>(groups.size());
  absl::flat_hash_map<const Group*, std::vector<size_t>> feeders;
  for (size_t place = 0; place < groups.size(); ++place) {
    places_[place].group = groups[place];
    places_[place].next_endpoint = place;
    places_[place].connections = std::vector<std::atomic<ClientConnection*>>(endpoints_.size());
    feeders[&groups[place]->handlers()].push_back(place);
  }
  // Handle threads divide the IO threads among them.
  for (const auto& [handlers, places] : feeders) {
    size_t turn = 0;
    for (const auto& worker : handlers->workers()) place_of_[worker.get()] = places[turn++ % places.size()];
  }
}

Cluster::~Cluster() = default;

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
  call->deadline = std::min(own, options.deadline);
  call->inherited_deadline = options.deadline < own;
  call->cancellation = options.cancellation;
  call->extras = options.reply_extras;
  call->max_reply_size = config_.max_packet_size;
  if (call->deadline <= now) {
    call->Fail(TimedOut(*call).WithNotRun());
  } else if (options.cancellation.stop_requested()) {
    call->Fail(Cancelled().WithNotRun());
  } else if (call->deadline != kNever) {
    frame.timeout = WireTimeout(call->deadline - now);
  }
  return call;
}

bool Cluster::Start(ClientCall& call, std::string_view routing_key) {
  Worker* worker = Worker::Current();
  std::shared_lock outsider(outsiders_, std::defer_lock);
  size_t place = 0;
  if (const auto own = place_of_.find(worker); own != place_of_.end()) {
    place = own->second;
  } else {
    outsider.lock();
    // Always the same for a thread, so that its calls keep their order.
    place = std::hash<std::thread::id>()(std::this_thread::get_id()) % default_places_;
  }
  call.endpoint = 0;
  call.endpoints_left = endpoints_.size() - 1;
  if (call.endpoints_left > 0) {
    const size_t pick = routing_key.empty() ? places_[place].next_endpoint.fetch_add(1, std::memory_order_relaxed)
                                            : std::hash<std::string_view>()(routing_key);
    call.endpoint = pick % endpoints_.size();
  }
  if (ClientConnection* connection = call.frame.status.ok() ? ConnectionFor(call, place) : nullptr) {
    // The turns of endpoints that are down are used up, or else the one after them would get them all.
    if (const size_t skipped = endpoints_.size() - 1 - call.endpoints_left; skipped > 0 && routing_key.empty()) {
      places_[place].next_endpoint.fetch_add(skipped, std::memory_order_relaxed);
    }
    Waiter* const waiter = call.waiter;
    const bool taken_over = call.frame.one_way &&
                            connection->TakeCredit(sizeof call + call.frame.body.size() + call.frame.attachment.size());
    const bool waits = waiter != nullptr && !taken_over;
    if (waits) {
      if (worker != nullptr) worker->LeaveUserCode();
    } else {
      call.waiter = nullptr;
      call.frame.method = call.frame.text = call.frame.method;
    }
    if (connection->Hand(call, /*write_now=*/waits && worker == nullptr)) return !taken_over;
    call.waiter = waiter;
  }
  if (call.frame.status.ok()) call.Fail(Stopped().WithNotRun());
  call.End(nullptr);
  return true;
}

inline ClientConnection* Cluster::ConnectionFor(ClientCall& call, size_t place) {
  if (phase() != Phase::kOpen) return nullptr;
  for (;; --call.endpoints_left, call.endpoint = (call.endpoint + 1) % endpoints_.size()) {
    ClientConnection* connection = places_[place].connections[call.endpoint].load(std::memory_order_acquire);
    if (connection == nullptr) return Open(place, call.endpoint);
    if (call.endpoints_left == 0 || !connection->down()) return connection;
  }
}

void Cluster::TryNextEndpoint(ClientCall& call, size_t place) {
  --call.endpoints_left;
  call.endpoint = (call.endpoint + 1) % endpoints_.size();
  if (call.deadline != kNever) call.frame.timeout = WireTimeout(call.deadline - Clock::now());
  ClientConnection* connection = ConnectionFor(call, place);
  if (connection != nullptr && connection->Hand(call, /*write_now=*/false)) return;
  call.Fail(Stopped().WithNotRun());
  call.End(&places_[place].group->handlers());
}

ClientConnection* Cluster::Open(size_t place, size_t endpoint) {
  const std::lock_guard lock(mutex_);
  std::atomic<ClientConnection*>& slot = places_[place].connections[endpoint];
  if (slot == nullptr && phase() == Phase::kOpen) {
    connections_.push_back(
        std::make_unique<ClientConnection>(shared_from_this(), *places_[place].group, place, endpoints_[endpoint]));
    ++open_connections_;
    slot = connections_.back().get();
  }
  return slot;
}

void Cluster::Enter(Phase phase) {
  const std::scoped_lock lock(outsiders_, mutex_);
  if (phase <= phase_) return;
  phase_ = phase;
  for (const auto& connection : connections_) connection->Notify();
}

bool Cluster::WaitUntilClosed(TimePoint deadline) {
  std::unique_lock lock(mutex_);
  return closed_.wait_until(lock, deadline, [this] { return open_connections_ == 0; });
}

void Cluster::OnConnectionClosed() {
  const std::lock_guard lock(mutex_);
  if (--open_connections_ == 0) closed_.notify_all();
}

Status Cluster::Stopped() {
  return Status(StatusCode::kUnavailable, "the client has stopped").WithWireCode(wire_code::kNetwork);
}

}  // namespace trpc::internal
