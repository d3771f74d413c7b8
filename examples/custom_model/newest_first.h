#pragma once

// A thread model that the library does not know. An IO thread hands calls to workers through one queue. That queue is
// first in, first out while it is short. Once it is long it serves the newest call first, since the callers of the
// oldest are the likeliest to have given up.

#include <cstddef>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "trpc/config/keys.h"
#include "trpc/plugins.h"
#include "trpc/runtime/thread_model.h"

namespace example {

struct NewestFirstOptions {
  size_t workers = 2;
  size_t long_queue = 64;
};

// The runtime holds a lock around each call.
class NewestFirstQueue final : public trpc::RunQueue {
 public:
  explicit NewestFirstQueue(size_t long_queue) : long_queue_(long_queue) {}

  void Push(trpc::TaskList& tasks) override {
    while (trpc::Task* task = tasks.Pop()) tasks_.push_back(task);
  }

  // One at a time, so that each choice sees the latest arrivals.
  trpc::TaskList Pop(size_t /*most*/) override {
    const auto chosen = tasks_.size() >= long_queue_ ? tasks_.end() - 1 : tasks_.begin();
    trpc::Task& task = **chosen;
    tasks_.erase(chosen);
    return trpc::TaskList(task);
  }

 private:
  size_t long_queue_;
  std::deque<trpc::Task*> tasks_;
};

class NewestFirstModel final : public trpc::ThreadModel {
 public:
  explicit NewestFirstModel(NewestFirstOptions options) : options_(options) {}

  trpc::Result<trpc::Layout> Plan(const trpc::Topology& /*topology*/) const override {
    const trpc::GroupLayout workers{
        .name = "work",
        .workers = std::vector<trpc::CpuList>(options_.workers),  // An empty list is any CPU.
        .polls = false,
        .local_queues = false,
        .make_queue = [size = options_.long_queue] { return std::make_unique<NewestFirstQueue>(size); },
    };
    const trpc::GroupLayout io{.name = "io", .workers = std::vector<trpc::CpuList>(1), .handlers = 0};
    return trpc::Layout{.groups = {workers, io},
                        .summary = "newest first, " + std::to_string(options_.workers) + " workers"};
  }

 private:
  NewestFirstOptions options_;
};

// Reads an entry of `global.threadmodel.newest_first`.
class NewestFirstFactory final : public trpc::ThreadModelFactory {
 public:
  void Declare(trpc::Keys& keys) override {
    keys.Add("workers", options_.workers, trpc::Range{1, 256}, "How many threads run handlers.");
    keys.Add("long_queue", options_.long_queue, "From this many waiting tasks up, the newest runs first.");
  }

  std::shared_ptr<const trpc::ThreadModel> Make() const override {
    return std::make_shared<NewestFirstModel>(options_);
  }

 private:
  NewestFirstOptions options_;
};

}  // namespace example
