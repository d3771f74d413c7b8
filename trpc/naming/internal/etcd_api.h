#pragma once

// The part of etcd's v3 API that naming needs, as api/etcdserverpb/rpc.proto and api/mvccpb/kv.proto define it. There
// are no generated classes, which would clash with those of a program that has an etcd client of its own.

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "trpc/stub.h"

namespace trpc::internal {

struct EtcdChange {
  std::string key;
  std::string value;
  bool deleted = false;
};

struct EtcdListing {
  int64_t revision = 0;
  std::vector<EtcdChange> entries;
};

struct EtcdLease {
  int64_t id = 0;
  std::chrono::seconds ttl{0};
};

// Requests to one member. A `folder` is a prefix of keys that ends in a slash. Each request fails at once, and a watch
// soon, if the member has lost its leader.
class EtcdMember {
 public:
  explicit EtcdMember(Stub stub) : stub_(std::move(stub)) {}

  // Later requests carry the token. It is no error if etcd has authentication off.
  Status LogIn(std::string_view user, std::string_view password, const CallOptions& options);

  // Linearizable.
  Result<EtcdListing> List(const std::string& folder, const CallOptions& options) const;
  // The cheapest request that shows that the member answers, has a leader and accepts the token for this folder.
  Status Probe(const std::string& folder, const CallOptions& options) const;
  Status Put(std::string_view key, std::string_view value, int64_t lease, const CallOptions& options) const;

  // etcd may grant more time than is asked for.
  Result<EtcdLease> Grant(std::chrono::seconds ttl, const CallOptions& options) const;
  // False if the lease no longer exists.
  Result<bool> KeepAlive(int64_t lease, const CallOptions& options) const;
  // Deletes its keys. It is no error if the lease no longer exists.
  Status Revoke(int64_t lease, const CallOptions& options) const;

  // The changes after `revision`. Give each message to ReadChanges.
  ClientStream<Buffer, Buffer> Watch(const std::string& folder, int64_t revision, const CallOptions& options) const;
  // An error if etcd has cancelled the watch, as it does when the revisions that it needs are compacted.
  static Result<std::vector<EtcdChange>> ReadChanges(const Buffer& message);

 private:
  class Fields;

  Result<Fields> Call(std::string_view method, const Fields& request, const CallOptions& options) const;
  CallOptions WithMetadata(CallOptions options) const;

  Stub stub_;
  std::string token_;
};

}  // namespace trpc::internal
