#pragma once

#include <utility>
#include <vector>

#include "examples/aggregator/merge.h"
#include "trpc/runtime/when.h"

namespace search {

// The handler returns at once, and a continuation finishes the call. `query` and `hits` live until then.
class FutureAggregator final : public Search::AsyncService {
 public:
  explicit FutureAggregator(Shards shards) : shards_(std::move(shards)) {}

  trpc::Future<trpc::Status> Find(trpc::ServerContext& context, const Query& query, Hits& hits) override {
    std::vector<trpc::Future<Answer>> calls;
    calls.reserve(shards_.size());
    for (const Search::Client& shard : shards_) calls.push_back(shard.async().Find(query, context.Child()));

    return trpc::WhenAll(std::move(calls)).Then([&query, &hits](std::vector<Answer> answers) {
      return Merge(query, std::move(answers), hits);
    });
  }

 private:
  Shards shards_;
};

}  // namespace search
