#pragma once

#include <utility>
#include <vector>

#include "examples/aggregator/merge.h"

namespace search {

// Reads like the blocking style, and holds no stack while it waits.
class CoroutineAggregator final : public Search::AsyncService {
 public:
  explicit CoroutineAggregator(Shards shards) : shards_(std::move(shards)) {}

  trpc::Future<trpc::Status> Find(trpc::ServerContext& context, const Query& query, Hits& hits) override {
    std::vector<trpc::Future<Answer>> calls;
    calls.reserve(shards_.size());
    for (const Search::Client& shard : shards_) calls.push_back(shard.async().Find(query, context.Child()));

    std::vector<Answer> answers;
    answers.reserve(calls.size());
    for (trpc::Future<Answer>& call : calls) answers.push_back(co_await std::move(call));
    co_return Merge(query, std::move(answers), hits);
  }

 private:
  Shards shards_;
};

}  // namespace search
