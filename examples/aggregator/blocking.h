#pragma once

#include <utility>
#include <vector>

#include "examples/aggregator/merge.h"
#include "trpc/runtime/spawn.h"
#include "trpc/runtime/when.h"

namespace search {

// A task for each shard makes an ordinary call. Waiting parks a task and leaves its thread free.
class BlockingAggregator final : public Search::Service {
 public:
  explicit BlockingAggregator(Shards shards) : shards_(std::move(shards)) {}

  trpc::Status Find(trpc::ServerContext& context, const Query& query, Hits& hits) override {
    const trpc::CallOptions options = context.Child();
    std::vector<trpc::Future<Answer>> tasks;
    tasks.reserve(shards_.size());
    for (const Search::Client& shard : shards_) {
      tasks.push_back(trpc::Spawn([&] { return shard.Find(query, options); }));
    }
    // Joins every task, even if one throws, so they may borrow from this frame.
    std::vector<Answer> answers = trpc::WhenAll(std::move(tasks)).Get();
    return Merge(query, std::move(answers), hits);
  }

 private:
  Shards shards_;
};

}  // namespace search
