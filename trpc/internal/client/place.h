#pragma once

// One poller's part of a Cluster: its own backends, balancer and retry budget, under a lock that only that poller's
// workers take for a call.
//
// A call is counted from the moment a backend is picked for it until its attempt has ended. A backend that has left the
// list, and a place that is closing, keep their connections open until their count is zero. So a call can always be
// handed to the connection that was picked, and can always move on, unless the App aborts it.

#include <atomic>
#include <memory>
#include <span>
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

  // While there is one fixed endpoint and nothing has gone wrong, there is nothing to choose or count: calls go
  // straight to this connection, which lives as long as the cluster.
  ClientConnection* only_way() const { return only_way_.load(std::memory_order_acquire); }

  // Counts a call, and says where to hand it. If there is nowhere, it records why in the call.
  ClientConnection* Route(ClientCall& call, uint64_t key);
  // The same for a backup request, whose course is the first attempt's. Null if the budget is spent.
  ClientConnection* RouteBackup(ClientCall& call);
  // For the connection on which an attempt has failed, and which has let go of the call with its request whole. Returns
  // whether the call has been sent again. If not, `failure` is left as its caller should see it.
  bool Retry(ClientCall& call, Backend& backend, Status& failure, bool replied);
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

  SpinLock lock_;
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
