#include <gtest/gtest.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <ostream>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "examples/aggregator/blocking.h"
#include "examples/aggregator/coroutines.h"
#include "examples/aggregator/deploy.h"
#include "examples/aggregator/futures.h"
#include "test/support/every_model.h"
#include "trpc/runtime/sync/latch.h"

namespace search {
namespace {

using Handler = std::function<trpc::Status(trpc::ServerContext&, Hits&)>;

class FakeShard final : public Search::Service {
 public:
  explicit FakeShard(Handler handler) : handler_(std::move(handler)) {}
  trpc::Status Find(trpc::ServerContext& context, const Query&, Hits& hits) override { return handler_(context, hits); }

 private:
  Handler handler_;
};

Handler Scoring(std::vector<double> scores) {
  return [scores = std::move(scores)](trpc::ServerContext&, Hits& hits) {
    for (const double score : scores) hits.add_hits()->set_score(score);
    return trpc::Status();
  };
}

trpc::Status Failing(trpc::ServerContext&, Hits&) { return trpc::Status::Application(7, "the index is rebuilding"); }

Query Top(uint32_t limit) {
  Query query;
  query.set_limit(limit);
  return query;
}

std::vector<double> ScoresOf(const Hits& hits) {
  std::vector<double> scores;
  for (const Hit& hit : hits.hits()) scores.push_back(hit.score());
  return scores;
}

struct Style {
  const char* name;
  decltype(&Deployment::Start<BlockingAggregator>) start;
};

void PrintTo(const Style& style, std::ostream* out) { *out << style.name; }

class AggregatorTest : public testing::TestWithParam<std::tuple<Style, trpc::test::ModelKind>> {
 protected:
  // The aggregator has one worker, so a style that kept the thread while it waited would be caught.
  Search::Client Start(const std::vector<Handler>& handlers) {
    const auto& [style, model] = GetParam();
    std::vector<std::shared_ptr<trpc::Service>> shards;
    shards.reserve(handlers.size());
    for (const Handler& handler : handlers) shards.push_back(std::make_shared<FakeShard>(handler));
    return *(deployment_.*style.start)(shards, {.thread_models = {{.model = trpc::test::MakeModel(model, 1)}},
                                                .server = {.services = {{.dispatch = trpc::Dispatch::kConcurrent}}}});
  }

 private:
  Deployment deployment_;
};

INSTANTIATE_TEST_SUITE_P(, AggregatorTest,
                         testing::Combine(testing::Values(Style{"Blocking", &Deployment::Start<BlockingAggregator>},
                                                          Style{"Futures", &Deployment::Start<FutureAggregator>},
                                                          Style{"Coroutines", &Deployment::Start<CoroutineAggregator>}),
                                          testing::ValuesIn(trpc::test::kEveryModel)),
                         [](const auto& info) {
                           return std::get<0>(info.param).name +
                                  ("On" + testing::PrintToString(std::get<1>(info.param)));
                         });

TEST_P(AggregatorTest, KeepsTheBestHitsOfTheShardsThatAnswer) {
  const Answer answer = Start({Scoring({5, 1}), Failing, Scoring({2, 9})}).Find(Top(3));
  ASSERT_TRUE(answer.ok()) << answer.status();
  EXPECT_EQ(ScoresOf(*answer), (std::vector<double>{9, 5, 2}));
  EXPECT_EQ(answer->missing_shards(), 1U);
}

TEST_P(AggregatorTest, FailsWhenNoShardAnswers) {
  EXPECT_EQ(Start({Failing, Failing}).Find(Top(3)).status().app_code(), 7);
}

TEST_P(AggregatorTest, AsksEveryShardForEveryQueryAtOnce) {
  constexpr int kQueries = 4;
  const auto all_asked = std::make_shared<trpc::Latch>(kQueries * 2);
  const Handler meeting = [all_asked](trpc::ServerContext& context, Hits& hits) {
    all_asked->count_down();
    if (all_asked->wait_until(context.deadline())) hits.add_hits();
    return trpc::Status();
  };
  const Search::Client aggregator = Start({meeting, meeting});

  std::vector<trpc::Future<Answer>> calls;
  calls.reserve(kQueries);
  for (int i = 0; i < kQueries; ++i) calls.push_back(aggregator.async().Find(Top(10)));
  for (const Answer& answer : trpc::WhenAll(std::move(calls)).Get()) {
    ASSERT_TRUE(answer.ok()) << answer.status();
    EXPECT_EQ(answer->hits_size(), 2);
  }
}

TEST_P(AggregatorTest, ShardsSeeTheCallersMetadata) {
  const Handler reporting = [](trpc::ServerContext& context, Hits& hits) {
    hits.add_hits()->set_document(std::string(context.metadata().Find("tenant").value_or("none")));
    return trpc::Status();
  };
  trpc::CallOptions options;
  options.metadata.Set("tenant", "blue");
  const Answer answer = Start({reporting}).Find(Top(1), options);
  ASSERT_TRUE(answer.ok()) << answer.status();
  ASSERT_EQ(answer->hits_size(), 1);
  EXPECT_EQ(answer->hits(0).document(), "blue");
}

}  // namespace
}  // namespace search
