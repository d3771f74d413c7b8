#pragma once

// Callers of the Mirror service that behave and misbehave at random, and check whatever comes back.

#include <atomic>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "mirror.trpc.pb.h"
#include "trpc/runtime/net/address.h"

namespace trpc::test {

// Knows of every call. Anything out of order ends the process.
class Ledger {
 public:
  uint64_t Begin();
  // A call that has begun is a stream.
  void CountStream() { ++streams_; }
  void End(uint64_t id, const Status& outcome);
  // A backend's unary handler has started.
  void Ran(uint64_t id);

  uint64_t begun() const { return begun_; }
  uint64_t streams() const { return streams_; }
  uint64_t succeeded() const { return succeeded_; }
  uint64_t failed() const { return failed_; }

 private:
  // Each slot holds the latest id that it has seen. No call is still under way when its slot is used again.
  static constexpr size_t kSlots = 1 << 18;
  std::vector<std::atomic<uint64_t>> ended_ = std::vector<std::atomic<uint64_t>>(kSlots);
  std::vector<std::atomic<uint64_t>> ran_ = std::vector<std::atomic<uint64_t>>(kSlots);
  std::atomic<uint64_t> begun_ = 0;
  std::atomic<uint64_t> streams_ = 0;
  std::atomic<uint64_t> succeeded_ = 0;
  std::atomic<uint64_t> failed_ = 0;
};

class Caller {
 public:
  // Without `sends_streams`, as on HTTP/1.1, only replies are streamed.
  Caller(Mirror::Client client, bool sends_streams, Ledger& ledger, uint64_t seed)
      : client_(std::move(client)), sends_streams_(sends_streams), ledger_(ledger), random_(seed) {}

  // Makes a call, a burst of calls or a stream, and waits for its end.
  void Step();

 private:
  uint32_t Below(uint32_t limit) { return random_() % limit; }
  Note NewNote();
  CallOptions NewOptions(uint64_t id);
  void MaybeDawdle();
  void Burst();
  Status Download(const Note& note);
  Status Upload(const Note& note);
  Status Chat(const Note& note);

  const Mirror::Client client_;
  const bool sends_streams_;
  Ledger& ledger_;
  std::minstd_rand random_;
};

// Connects, sends the start of some requests, reads little or nothing, and resets or closes. Blocks its thread.
void BeRude(const Address& address, std::minstd_rand& random);

}  // namespace trpc::test
