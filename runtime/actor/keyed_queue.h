#pragma once

#include <boost/smart_ptr/intrusive_ptr.hpp>
#include <cstddef>
#include <cstdint>

#include "trpc/runtime/actor/letter.h"
#include "trpc/runtime/executor.h"

namespace trpc {

struct KeyedQueueOptions {
  static constexpr size_t kMaxQueueLength = size_t{1} << 24;

  // The most jobs that have started and not finished, over all keys; keys then take turns job by job. 0 is no cap.
  size_t pool_size = 0;
  // The most jobs that wait to start under one key. From 1 to kMaxQueueLength.
  size_t queue_length = 1024;
};

// Runs each key's jobs one at a time and in order, even when they wait, and different keys side by side. A key with no
// jobs takes no memory. Every function may be called from any thread, and none waits or runs a job.
//
// Jobs that were accepted all run, even if the queue is destroyed first; their executors must last until then.
class KeyedQueue {
  class Shared;
  class Strand;
  class MappedStrand;

 public:
  // The submitter keeps a job alive until it has called Finish().
  class Job : private internal::Letter {
   public:
    // Called at the top level of a task, so it may wait.
    virtual void Run() noexcept = 0;
    // To be called once, during Run() or later, from any thread. The key's next job starts when this has been called
    // and Run() has returned. The queue does not touch the job again.
    void Finish() { const Finisher now(*this); }

    // Finishes a job when it goes out of scope, by when the job itself may be gone.
    class Finisher {
     public:
      explicit Finisher(Job& job);
      Finisher(const Finisher&) = delete;
      Finisher& operator=(const Finisher&) = delete;
      ~Finisher();

     private:
      Strand* const strand_;
    };

   protected:
    Job() = default;
    Job(const Job&) = default;
    Job& operator=(const Job&) = default;
    ~Job() = default;

   private:
    friend class Strand;
    Strand* strand_ = nullptr;
  };

  // A key of its own for whoever holds it, such as a connection. It shares only the pool with other keys, so its jobs
  // need no lookup. It may be destroyed at any time, by one of its jobs too, once no waiter is in line.
  class Key {
   public:
    explicit Key(KeyedQueue& queue);
    Key(const Key&) = delete;
    Key& operator=(const Key&) = delete;
    ~Key();

    // As KeyedQueue's.
    [[nodiscard]] bool Submit(Job& job, Executor& executor, RoomWaiter* waiter = nullptr);
    bool CancelWait(RoomWaiter& waiter);

   private:
    Strand* const strand_;
  };

  explicit KeyedQueue(KeyedQueueOptions options = {});
  KeyedQueue(const KeyedQueue&) = delete;
  KeyedQueue& operator=(const KeyedQueue&) = delete;
  ~KeyedQueue();

  // Queues the job. If the key has no other, it runs on `executor`, as do those that queue up behind it.
  // Returns false if the key's queue is full. The job is then still the caller's, and `waiter` is told when to try
  // again, which may be before this returns.
  [[nodiscard]] bool Submit(uint64_t key, Job& job, Executor& executor, RoomWaiter* waiter = nullptr);
  // Whether the waiter was still in line for `key`, which must be the last that it waited for. Either way its OnRoom()
  // is not running once this returns.
  bool CancelWait(uint64_t key, RoomWaiter& waiter);

  // How many numbered keys have jobs.
  size_t busy_keys() const;

 private:
  const boost::intrusive_ptr<Shared> shared_;
};

}  // namespace trpc
