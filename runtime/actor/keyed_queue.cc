#include "trpc/runtime/actor/keyed_queue.h"

#include <absl/container/flat_hash_map.h>

#include <array>
#include <atomic>
#include <bit>
#include <boost/smart_ptr/intrusive_ref_counter.hpp>
#include <memory>
#include <mutex>
#include <utility>

#include "trpc/runtime/actor/internal/mailbox.h"
#include "trpc/runtime/check.h"
#include "trpc/runtime/clock.h"
#include "trpc/runtime/internal/pool.h"
#include "trpc/runtime/internal/spin_lock.h"
#include "trpc/runtime/internal/task_locals.h"

namespace trpc {
namespace {

using internal::Mailbox;
using internal::SpinLock;

static_assert(KeyedQueueOptions::kMaxQueueLength == Mailbox::kMaxCapacity);

// The right to run a job, given out first come, first served.
class Permits {
 public:
  explicit Permits(size_t count) : unlimited_(count == 0), free_(count) {}

  // If there is none, `holder` is put in line and later comes out of Release().
  bool Acquire(Task& holder) {
    if (unlimited_) return true;
    const std::lock_guard lock(lock_);
    if (free_ > 0) {
      --free_;
      return true;
    }
    line_.Push(holder);
    wanted_.store(true, std::memory_order_relaxed);
    return false;
  }

  // Returns who has the permit now, if anyone.
  Task* Release() {
    if (unlimited_) return nullptr;
    const std::lock_guard lock(lock_);
    Task* next = line_.Pop();
    if (next == nullptr) ++free_;
    wanted_.store(!line_.empty(), std::memory_order_relaxed);
    return next;
  }

  bool wanted() const { return wanted_.load(std::memory_order_relaxed); }

 private:
  const bool unlimited_;
  std::atomic<bool> wanted_ = false;
  SpinLock lock_;
  size_t free_;
  TaskList line_;
};

}  // namespace

class KeyedQueue::Shared final : public boost::intrusive_ref_counter<Shared> {
 public:
  struct alignas(64) Shard {
    SpinLock lock;
    absl::flat_hash_map<uint64_t, Strand*> strands;
  };

  explicit Shared(const KeyedQueueOptions& options) : queue_length(options.queue_length), permits(options.pool_size) {}

  Shard& ShardOf(uint64_t key) {
    constexpr uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;
    return shards[(key * kGoldenRatio) >> (64 - kShardBits)];
  }

  static constexpr int kShardBits = 5;
  alignas(64) const size_t queue_length;
  Permits permits;
  std::array<Shard, size_t{1} << kShardBits> shards;
};

// One key's mailbox and its consumer. While the mailbox is awake the strand is in exactly one place: queued on its
// executor, running, in line for a permit, or left with a job that has returned and not finished.
class KeyedQueue::Strand : public Task {
 public:
  explicit Strand(boost::intrusive_ptr<Shared> shared) : mailbox_(shared->queue_length), shared_(std::move(shared)) {}
  Strand(const Strand&) = delete;
  Strand& operator=(const Strand&) = delete;
  virtual ~Strand() = default;

  Mailbox& mailbox() { return mailbox_; }
  Mailbox::Receipt Push(Job& job, RoomWaiter* waiter) { return mailbox_.Push<internal::Letter>(job, waiter); }

  // Acts on what Push() returned. A strand that was not woken may be gone by now.
  static bool Start(Strand* strand, Mailbox::Receipt receipt, Executor& executor) {
    if (receipt.woke) {
      strand->executor_ = &executor;
      executor.Post(*strand);
    }
    return receipt.verdict == Mailbox::Verdict::kAccepted;
  }

  void Run() noexcept override {
    if (!std::exchange(was_given_permit_, false) && !shared_->permits.Acquire(*this)) return;
    std::unique_ptr<internal::TaskLocals>& locals = internal::CurrentTaskLocals();
    const TimePoint tick = CoarseNow();
    for (unsigned jobs = 1; jobs <= kJobsPerTask; ++jobs) {
      auto& job = static_cast<Job&>(*mailbox_.Pop());
      job.strand_ = this;
      half_done_.store(false, std::memory_order_relaxed);
      job.Run();
      internal::EndTaskLocals(locals);
      if (!Arrive()) return;
      if (mailbox_.empty() || shared_->permits.wanted()) break;
      // What slow jobs have queued on this worker, such as replies, must not wait for a whole batch of them.
      if (std::has_single_bit(jobs) && CoarseNow() != tick) break;
    }
    EndTurn();
  }

  void OnFinished() {
    if (Arrive()) EndTurn();
  }

 protected:
  Shared& shared() { return *shared_; }
  // Whether there are more jobs. If not, the strand may be gone.
  virtual bool HasMoreOrRest() {
    const Mailbox::State state = mailbox_.Rest();
    if (state == Mailbox::State::kInterrupted) delete this;
    return state == Mailbox::State::kHasMail;
  }

 private:
  // Then the executor's other tasks, I/O and timers get their turn.
  static constexpr unsigned kJobsPerTask = 32;

  // A job's return and its Finish() both arrive here, and the second carries on.
  bool Arrive() {
    return half_done_.load(std::memory_order_acquire) || half_done_.exchange(true, std::memory_order_acq_rel);
  }

  void EndTurn() {
    if (auto* next = static_cast<Strand*>(shared_->permits.Release())) next->PostWithPermit();
    // Getting in line at once keeps the new holder from running a whole batch while this key has jobs too.
    if (HasMoreOrRest() && shared_->permits.Acquire(*this)) PostWithPermit();
  }

  void PostWithPermit() {
    was_given_permit_ = true;
    executor_->Post(*this);
  }

  Mailbox mailbox_;
  const boost::intrusive_ptr<Shared> shared_;
  Executor* executor_ = nullptr;
  std::atomic<bool> half_done_ = false;
  bool was_given_permit_ = false;
};

// The strand of a numbered key, which exists only while the key has jobs. Senders hold the shard's lock.
class KeyedQueue::MappedStrand final : public Strand, public internal::Pooled {
 public:
  MappedStrand(boost::intrusive_ptr<Shared> shared, uint64_t key) : Strand(std::move(shared)), key_(key) {}

 private:
  bool HasMoreOrRest() override {
    if (!mailbox().empty()) return true;
    {
      Shared::Shard& shard = shared().ShardOf(key_);
      const std::lock_guard lock(shard.lock);
      if (mailbox().Rest() == Mailbox::State::kHasMail) return true;
      shard.strands.erase(key_);
      constexpr size_t kSparse = 64;
      if (shard.strands.capacity() > kSparse * (shard.strands.size() + 1)) shard.strands.rehash(0);
    }
    delete this;
    return false;
  }

  const uint64_t key_;
};

KeyedQueue::Job::Finisher::Finisher(Job& job) : strand_(std::exchange(job.strand_, nullptr)) {
  TRPC_CHECK(strand_ != nullptr, "a job finishes once, after it has started");
}

KeyedQueue::Job::Finisher::~Finisher() { strand_->OnFinished(); }

KeyedQueue::Key::Key(KeyedQueue& queue) : strand_(new Strand(queue.shared_)) {
  static_assert(sizeof(Strand) <= 96, "every idle connection pays for one");
}

KeyedQueue::Key::~Key() {
  if (strand_->mailbox().Interrupt()) delete strand_;
}

bool KeyedQueue::Key::Submit(Job& job, Executor& executor, RoomWaiter* waiter) {
  Strand* strand = strand_;  // Once the job is queued it may destroy this key.
  return Strand::Start(strand, strand->Push(job, waiter), executor);
}

bool KeyedQueue::Key::CancelWait(RoomWaiter& waiter) { return strand_->mailbox().CancelWait(waiter); }

KeyedQueue::KeyedQueue(KeyedQueueOptions options) : shared_(new Shared(options)) {
  TRPC_CHECK(options.queue_length >= 1 && options.queue_length <= KeyedQueueOptions::kMaxQueueLength,
             "queue_length must be from 1 to 16,777,216");
}

KeyedQueue::~KeyedQueue() = default;

bool KeyedQueue::Submit(uint64_t key, Job& job, Executor& executor, RoomWaiter* waiter) {
  Shared::Shard& shard = shared_->ShardOf(key);
  std::unique_lock lock(shard.lock);
  Strand*& entry = shard.strands[key];
  if (entry == nullptr) entry = new MappedStrand(shared_, key);
  Strand* strand = entry;
  const Mailbox::Receipt receipt = strand->Push(job, waiter);
  lock.unlock();
  return Strand::Start(strand, receipt, executor);
}

bool KeyedQueue::CancelWait(uint64_t key, RoomWaiter& waiter) {
  Shared::Shard& shard = shared_->ShardOf(key);
  const std::lock_guard lock(shard.lock);
  const auto found = shard.strands.find(key);
  return found != shard.strands.end() && found->second->mailbox().CancelWait(waiter);
}

size_t KeyedQueue::busy_keys() const {
  size_t keys = 0;
  for (Shared::Shard& shard : shared_->shards) {
    const std::lock_guard lock(shard.lock);
    keys += shard.strands.size();
  }
  return keys;
}

}  // namespace trpc
