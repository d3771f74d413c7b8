// aggregator [WORD]
//
// Searches three shards through one aggregator, written three ways: see blocking.h, futures.h and coroutines.h.

#include <iostream>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "examples/aggregator/blocking.h"
#include "examples/aggregator/coroutines.h"
#include "examples/aggregator/deploy.h"
#include "examples/aggregator/futures.h"

namespace search {
namespace {

// Scores a document by how much of it the word makes up.
class Shard final : public Search::Service {
 public:
  explicit Shard(std::vector<std::string> documents) : documents_(std::move(documents)) {}

  trpc::Status Find(trpc::ServerContext& /*context*/, const Query& query, Hits& hits) override {
    for (const std::string& document : documents_) {
      if (document.find(query.word()) == std::string::npos) continue;
      Hit& hit = *hits.add_hits();
      hit.set_document(document);
      hit.set_score(static_cast<double>(query.word().size()) / static_cast<double>(document.size()));
    }
    return {};
  }

 private:
  std::vector<std::string> documents_;
};

template <typename Aggregator>
bool Show(std::string_view style, const Query& query) {
  using Documents = std::vector<std::string>;
  Deployment deployment;
  const trpc::Result<Search::Client> aggregator = deployment.Start<Aggregator>({
      std::make_shared<Shard>(Documents{"a fiber parks", "a thread blocks"}),
      std::make_shared<Shard>(Documents{"a future completes", "each waiting fiber keeps a stack"}),
      std::make_shared<Shard>(Documents{"fibers", "idle workers steal fibers"}),
  });
  const Answer answer = aggregator.ok() ? aggregator->Find(query) : aggregator.status();
  if (!answer.ok()) {
    std::cerr << style << ": " << answer.status() << '\n';
    return false;
  }
  std::cout << style << ":\n";
  for (const Hit& hit : answer->hits()) std::cout << "  " << hit.document() << '\n';
  return true;
}

}  // namespace
}  // namespace search

int main(int argc, char** argv) {
  search::Query query;
  query.set_word(argc > 1 ? argv[1] : "fiber");
  query.set_limit(3);
  const bool ok = search::Show<search::BlockingAggregator>("blocking", query) &&
                  search::Show<search::FutureAggregator>("futures", query) &&
                  search::Show<search::CoroutineAggregator>("coroutines", query);
  return ok ? 0 : 1;
}
