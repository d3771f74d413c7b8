#pragma once

// One poller's part of a Cluster: its own backends, balancer and retry budget, under a lock that only that poller's
// workers take for a call.
//
// A call is counted from the moment a backend is picked for it until its attempt has ended. A backend that has left the
// list, and a place that is closing, keep their connections open until their count is zero. So a call can always be
// handed to the connection that was picked, and can always move on, unless the App aborts it.

#include <atomic>
#include <memory>
#include <shared_mutex>
#include <span>
#include <utility>
#include <vector>

#include "trpc/client_state.h"
#include "trpc/internal/client/backend.h"
#include "trpc/internal/client/retry.h"
#include "trpc/runtime/internal/spin_lock.h"

namespace trpc::internal {

class Cluster;
class Group;

// A cluster's endpoints: no two with one address, and each with a weight and an authority.
using Roster = std::shared_ptr<const std::vector<Endpoint>>;

class alignas(64) Place {
 public:
  Place(Cluster& cluster, Group& group, uint64_t seed);

  Cluster& cluster() const { return cluster_; }
  Group& group() const { return group_; }
  // Null unless calls are measured. Each place has a copy, so that pollers share no count of references.
  const std::shared_ptr<const ClientObserver>& observer() const { return observer_; }
  void set_observer(std::shared_ptr<const ClientObserver> observer) { observer_ = std::move(observer); }
  // Held by another thread than its workers while that starts a call. A runtime waits only for its own.
  std::shared_lock<std::shared_mutex> LetOutsiderIn() { return std::shared_lock(outsiders_); }

  // While there is one fixed endpoint and nothing has gone wrong, there is nothing to choose or count: calls go
  // straight to this connection, which lives as long as the cluster.
  ClientConnection* only_way() const { return only_way_.load(std::memory_order_acquire); }

  // Counts a call, and says where to hand it. If there is nowhere, it records why in the call.
  ClientConnection* Route(ClientCall& call, uint64_t key);
  // The same for a backup request, whose course is the first attempt's. Null if the budget is spent.
  ClientConnection* RouteBackup(ClientCall& call);
  // Counts a call that took the only way, once it has failed there.
  void Adopt(ClientCall& call, Backend& backend);
  // Ends a counted attempt that has failed. If `remedy` and the budget allow another, it counts that and says where to
  // hand it.
  ClientConnection* Reroute(ClientCall& call, const Status& failure, Outcome outcome, Remedy remedy);
  // For a call that ends while it is counted.
  void Finish(ClientCall& call);
  // For a counted stream that has been accepted or has had a message, and may be a probe that lasts for days. Returns
  // whether its backend is still ejected.
  bool NoteProgress(const ClientCall& call, bool has_message);
  // Counts something else that may yet route a call. The first needs a counted call.
  void Hold();
  void Release();

  // As Backend's, with the lock.
  ClientConnection* Lease(Backend& backend);
  void Return(Backend& backend, ClientConnection& connection);
  // This may destroy the connection, the backend and the cluster.
  void OnConnectionClosed(Backend& backend);

  // `fixed` says that no other list will follow.
  void Update(Roster roster, bool fixed);
  void Enter(ClientPhase phase);
  // Adds what it knows to the states of `roster`'s endpoints.
  void Report(const Roster& roster, std::span<BackendState> states);

 private:
  class Change;

  void Sync();
  ClientConnection& Assign(ClientCall& call, Candidate& candidate, TimePoint now);
  void Record(ClientCall& call, Outcome outcome, const Status& status, TimePoint now);
  // `backend` may be gone afterwards.
  void Uncount(Backend& backend);
  void Tidy(Backend& backend);
  Backend* PickAgain(ClientCall& call, Remedy remedy, TimePoint now);
  Backend* PickOther(const ClientCall& call, int worst_rank);
  void OfferOnlyWay();

  std::atomic<ClientConnection*> only_way_ = nullptr;
  Cluster& cluster_;
  Group& group_;
  std::shared_ptr<const ClientObserver> observer_;

  // Each on a cache line of its own, apart from what every call reads.
  alignas(64) std::shared_mutex outsiders_;
  alignas(64) SpinLock lock_;
  ClientPhase phase_ = ClientPhase::kOpen;
  bool closed_ = false;    // Its backends have been told to close.
  bool reported_ = false;  // They have, and the cluster has been told.
  bool fixed_ = false;
  size_t count_ = 0;
  RetryBudget budget_;
  Balancer balancer_;
  Roster roster_;
  // As the roster, from the first call on.
  std::vector<std::unique_ptr<Backend>> backends_;
  std::vector<std::unique_ptr<Backend>> removed_;
  // From the first call until every connection has closed.
  std::shared_ptr<Cluster> keep_alive_;
};

}  // namespace trpc::internal
