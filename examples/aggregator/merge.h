#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <utility>
#include <vector>

#include "search.trpc.pb.h"

namespace search {

using Shards = std::vector<Search::Client>;
using Answer = trpc::Result<Hits>;

// Keeps the best hits of the shards that answered. Fails only if none did.
inline trpc::Status Merge(const Query& query, std::vector<Answer> answers, Hits& merged) {
  if (!answers.empty() && std::ranges::none_of(answers, &Answer::ok)) return answers.front().status();

  std::vector<Hit> hits;
  for (Answer& answer : answers) {
    if (answer.ok()) {
      for (Hit& hit : *answer->mutable_hits()) hits.push_back(std::move(hit));
    } else {
      merged.set_missing_shards(merged.missing_shards() + 1);
    }
  }
  std::ranges::sort(hits, std::greater(), &Hit::score);
  hits.resize(std::min<size_t>(hits.size(), query.limit()));
  for (Hit& hit : hits) *merged.add_hits() = std::move(hit);
  return {};
}

}  // namespace search
