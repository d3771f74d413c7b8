#include "trpc/internal/client/place.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <mutex>
#include <utility>

#include "trpc/codec/wire_code.h"
#include "trpc/internal/client/client_connection.h"
#include "trpc/internal/client/cluster.h"

namespace trpc::internal {
namespace {

// Where a further attempt may go, best first.
enum Rank : uint8_t { kHealthyUntried, kHealthyTried, kEjectedUntried, kEjectedTried, kEjectedJustTried };

// How often a call that finds no healthy endpoint tries one that is not.
constexpr uint8_t kMostLastResorts = 3;

int RankOf(const Candidate& candidate, const ClientCall::Course& course) {
  const bool tried = std::ranges::find(course.tried, candidate.id) != course.tried.end();
  if (candidate.health.healthy()) return tried ? kHealthyTried : kHealthyUntried;
  if (!tried) return kEjectedUntried;
  return candidate.id == course.tried.front() ? kEjectedJustTried : kEjectedTried;
}

std::string_view BytesOf(const Address& address) {
  return {reinterpret_cast<const char*>(address.data()), address.size()};
}

}  // namespace

// Holds the lock for a change after which the place may be done. The cluster may then go with it.
class Place::Change {
 public:
  explicit Change(Place& place) : place_(place) { place_.lock_.lock(); }
  Change(const Change&) = delete;
  Change& operator=(const Change&) = delete;
  ~Change() {
    const bool done = place_.phase_ != ClientPhase::kOpen && Close();
    const std::shared_ptr<Cluster> last = done ? std::move(place_.keep_alive_) : nullptr;
    place_.lock_.unlock();
    if (done) place_.cluster_.OnPlaceClosed();
  }

 private:
  // True once, when all has ended.
  bool Close() {
    if (place_.reported_ || (place_.count_ > 0 && place_.phase_ != ClientPhase::kAborting)) return false;
    place_.closed_ = true;
    bool done = place_.count_ == 0;
    for (const auto* list : {&place_.backends_, &place_.removed_}) {
      for (const auto& backend : *list) {
        backend->Enter(place_.phase_);
        done &= !backend->has_open_connections();
      }
    }
    return place_.reported_ = done;
  }

  Place& place_;
};

Place::Place(Cluster& cluster, Group& group, uint64_t seed)
    : cluster_(cluster),
      group_(group),
      budget_(cluster.config().retry_limit),
      balancer_(cluster.config().load_balance, seed) {}

ClientConnection* Place::Route(ClientCall& call, uint64_t key) {
  call.course = {.key = key};
  const TimePoint now = Clock::now();
  std::unique_lock lock(lock_);
  if (phase_ == ClientPhase::kOpen && roster_ != nullptr) [[likely]] {
    if (keep_alive_ == nullptr) [[unlikely]] {
      keep_alive_ = cluster_.shared_from_this();
      Sync();
    }
    return &Assign(call, balancer_.Pick(key, now), now);
  }
  const bool open = phase_ == ClientPhase::kOpen;
  lock.unlock();
  Status status = open ? Status(StatusCode::kUnavailable, "no endpoint is known yet").WithWireCode(wire_code::kRouting)
                       : Cluster::Stopped();
  call.Fail(std::move(status).WithNotRun());
  return nullptr;
}

ClientConnection* Place::RouteBackup(ClientCall& call) {
  const TimePoint now = Clock::now();
  const std::lock_guard lock(lock_);
  Backend* backend = closed_ ? nullptr : PickOther(call, kHealthyTried);
  return backend != nullptr && budget_.Spend() ? &Assign(call, *backend, now) : nullptr;
}

void Place::Adopt(ClientCall& call, Backend& backend) {
  call.course = {};
  const std::lock_guard lock(lock_);
  Assign(call, backend, call.started);
}

ClientConnection* Place::Reroute(ClientCall& call, const Status& failure, Outcome outcome, Remedy remedy) {
  const TimePoint now = Clock::now();
  const Change change(*this);
  Record(call, outcome, failure, now);
  Backend* const other = remedy != Remedy::kNone && !closed_ ? PickAgain(call, remedy, now) : nullptr;
  Backend& failed = *std::exchange(call.backend, nullptr);
  ClientConnection* const next = other != nullptr ? &Assign(call, *other, now) : nullptr;
  Uncount(failed);
  return next;
}

void Place::Finish(ClientCall& call) {
  const TimePoint now = Clock::now();
  const Status& status = call.frame.status;
  const Outcome success = call.frame.one_way ? Outcome::kSent : Outcome::kSuccess;
  const Change change(*this);
  // Only a stream's server can fail it without Reroute being asked.
  Record(call, status.ok() ? success : OutcomeOf(status, /*replied=*/true), status, now);
  if (fixed_ && backends_.size() == 1) OfferOnlyWay();
  Uncount(*std::exchange(call.backend, nullptr));
}

bool Place::NoteProgress(const ClientCall& call, bool has_message) {
  const std::lock_guard lock(lock_);
  Backend& backend = *call.backend;
  if (backend.removed || backend.health.healthy()) return false;
  // A server whose handlers all fail still accepts their streams.
  if (has_message || backend.health.state() == BackendHealth::kUnreachable) {
    balancer_.Record(backend, Outcome::kSent, call.started, Clock::now());
  }
  return !backend.health.healthy();
}

void Place::Hold() {
  const std::lock_guard lock(lock_);
  ++count_;
}

void Place::Release() {
  const Change change(*this);
  --count_;
}

ClientConnection* Place::Lease(Backend& backend) {
  const std::lock_guard lock(lock_);
  return backend.Lease();
}

void Place::Return(Backend& backend, ClientConnection& connection) {
  const std::lock_guard lock(lock_);
  backend.Return(connection);
}

void Place::OnConnectionClosed(Backend& backend) {
  const Change change(*this);
  backend.OnConnectionClosed();
  Tidy(backend);
}

void Place::Update(Roster roster, bool fixed) {
  const std::lock_guard lock(lock_);
  if (phase_ != ClientPhase::kOpen) return;
  std::swap(roster_, roster);
  fixed_ = fixed;
  if (keep_alive_ != nullptr) Sync();
}

void Place::Enter(ClientPhase phase) {
  const std::lock_guard no_outsiders(outsiders_);
  const Change change(*this);
  phase_ = std::max(phase_, phase);
  only_way_ = nullptr;
}

void Place::Report(const Roster& roster, std::span<BackendState> states) {
  const std::lock_guard lock(lock_);
  if (roster != roster_) return;
  for (size_t index = 0; index < backends_.size(); ++index) {
    const Backend& backend = *backends_[index];
    BackendState& state = states[index];
    state.health = std::max(state.health, backend.health.state());
    state.failures += backend.failures;
    if (!backend.last_failure.ok()) state.last_failure = backend.last_failure.ToString();
    if (only_way() != nullptr) continue;
    state.in_flight = state.in_flight.value_or(0) + backend.in_flight;
    if (const Duration latency = std::chrono::nanoseconds(static_cast<int64_t>(backend.health.latency()));
        latency > state.latency.value_or(Duration())) {
      state.latency = latency;
    }
  }
}

void Place::Sync() {
  absl::flat_hash_map<std::string_view, std::unique_ptr<Backend>, std::hash<std::string_view>, std::equal_to<>> old;
  for (std::unique_ptr<Backend>& backend : backends_) {
    const std::string_view address = BytesOf(backend->address());
    old[address] = std::move(backend);
  }
  backends_.clear();
  std::vector<Candidate*> candidates;
  for (const Endpoint& endpoint : *roster_) {
    const auto found = old.find(BytesOf(endpoint.address));
    const bool stays = found != old.end() && found->second->authority() == endpoint.authority;
    backends_.push_back(stays ? std::move(found->second) : std::make_unique<Backend>(*this, endpoint));
    backends_.back()->weight = endpoint.weight;
    candidates.push_back(backends_.back().get());
  }
  balancer_.Reset(std::move(candidates));
  for (auto& [address, backend] : old) {
    if (backend == nullptr || (backend->in_flight == 0 && !backend->has_open_connections())) continue;
    backend->removed = true;
    Tidy(*removed_.emplace_back(std::move(backend)));
  }
}

ClientConnection& Place::Assign(ClientCall& call, Candidate& candidate, TimePoint now) {
  auto& backend = static_cast<Backend&>(candidate);
  ++backend.in_flight;
  ++count_;
  call.backend = &backend;
  call.started = now;
  std::shift_right(call.course.tried.begin(), call.course.tried.end(), 1);
  call.course.tried.front() = backend.id;
  return backend.Front();
}

void Place::Record(ClientCall& call, Outcome outcome, const Status& status, TimePoint now) {
  Backend& backend = *call.backend;
  if (outcome == Outcome::kSuccess || outcome == Outcome::kSent || outcome == Outcome::kRejected) budget_.Earn();
  if (outcome == Outcome::kFault || outcome == Outcome::kUnreachable) {
    only_way_ = nullptr;
    ++backend.failures;
    backend.last_failure = status;
  }
  if (backend.removed || backend.health.IsOldNews(call.started)) return;
  if (outcome == Outcome::kUnreachable && status.wire_code() != wire_code::kConnect) outcome = Outcome::kStopping;
  const bool had_healthy = balancer_.healthy_count() > 0;
  // A stream's length says nothing of its server.
  balancer_.Record(backend, outcome, call.frame.kind == Frame::Kind::kUnary ? call.started : now, now);
  if (!had_healthy || balancer_.healthy_count() > 0) return;
  // In a rolling restart the last one goes just when another has come back.
  for (const auto& other : backends_) {
    if (other.get() != &backend) other->ForgetBackoff();
  }
}

void Place::Uncount(Backend& backend) {
  --count_;
  --backend.in_flight;
  Tidy(backend);
}

void Place::Tidy(Backend& backend) {
  if (!backend.removed || backend.in_flight > 0) return;
  backend.Enter(ClientPhase::kClosing);
  if (!backend.has_open_connections()) std::erase_if(removed_, [&](const auto& one) { return one.get() == &backend; });
}

Backend* Place::PickAgain(ClientCall& call, Remedy remedy, TimePoint now) {
  ClientCall::Course& course = call.course;
  if (remedy == Remedy::kOtherEndpoint || remedy == Remedy::kOtherServer) {
    if (++course.moves > backends_.size() + kMostLastResorts) return nullptr;
    Backend* other = PickOther(call, kEjectedJustTried);
    if (RankOf(*other, course) == kHealthyUntried) return other;
    const bool futile = remedy == Remedy::kOtherEndpoint && other == call.backend;
    return futile || ++course.last_resorts > kMostLastResorts ? nullptr : other;
  }
  if (++course.retries >= cluster_.config().max_attempts) return nullptr;
  Backend& failed = *call.backend;
  if (remedy == Remedy::kRetryAfterLoss && call.started > failed.lost_at) {
    failed.lost_at = now;
    failed.loss_is_paid = budget_.Spend();
  }
  const bool paid = remedy == Remedy::kRetryAfterLoss ? failed.loss_is_paid : budget_.Spend();
  return paid ? PickOther(call, kEjectedJustTried) : nullptr;
}

Backend* Place::PickOther(const ClientCall& call, int worst_rank) {
  return static_cast<Backend*>(balancer_.PickByRank(call.course.key, [&](const Candidate& candidate) {
    const int rank = RankOf(candidate, call.course);
    return rank <= worst_rank ? rank : Balancer::kExcluded;
  }));
}

void Place::OfferOnlyWay() {
  Backend& backend = *backends_.front();
  if (phase_ == ClientPhase::kOpen && !cluster_.pooled() && budget_.full() && backend.health.healthy()) {
    only_way_.store(&backend.Front(), std::memory_order_release);
  }
}

}  // namespace trpc::internal
