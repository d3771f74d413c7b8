#pragma once

// Runs a test once on each thread model:
//
//   class MutexTest : public trpc::test::EveryModel {};
//   TRPC_ON_EVERY_MODEL(MutexTest);
//
//   TEST_P(MutexTest, ExcludesOtherTasks) {
//     const std::unique_ptr<Runtime> runtime = StartRuntime(2);
//     RunOn(*runtime, [] { ... });
//   }

#include <gtest/gtest.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <ostream>
#include <string>
#include <utility>

#include "trpc/runtime/internal/waiter.h"
#include "trpc/runtime/models/actor.h"
#include "trpc/runtime/models/fiber.h"
#include "trpc/runtime/models/merge.h"
#include "trpc/runtime/models/separate.h"
#include "trpc/runtime/runtime.h"

namespace trpc::test {

enum class ModelKind : uint8_t { kFiberV1, kFiberV2, kMerge, kSeparate, kSeparateSteal, kActor };

inline constexpr std::array kEveryModel = {ModelKind::kFiberV1,  ModelKind::kFiberV2,       ModelKind::kMerge,
                                           ModelKind::kSeparate, ModelKind::kSeparateSteal, ModelKind::kActor};

inline void PrintTo(ModelKind kind, std::ostream* out) {
  constexpr std::array kNames = {"FiberV1", "FiberV2", "Merge", "Separate", "SeparateSteal", "Actor"};
  *out << kNames.at(static_cast<size_t>(kind));
}

// A model with `workers` threads that run user code. Separate and actor have one IO thread besides.
inline std::shared_ptr<const ThreadModel> MakeModel(ModelKind kind, size_t workers = 2) {
  if (kind == ModelKind::kMerge) return std::make_shared<MergeModel>(MergeOptions{.io_thread_num = workers});
  if (kind == ModelKind::kFiberV1 || kind == ModelKind::kFiberV2) {
    return std::make_shared<FiberModel>(FiberOptions{
        .concurrency_hint = workers,
        .fiber_scheduling_name = kind == ModelKind::kFiberV1 ? FiberScheduling::kV1 : FiberScheduling::kV2});
  }
  if (kind == ModelKind::kActor) {
    return std::make_shared<ActorModel>(ActorModelOptions{.io_thread_num = 1, .handle_thread_num = workers});
  }
  return std::make_shared<SeparateModel>(SeparateOptions{
      .io_thread_num = 1,
      .handle_thread_num = workers,
      .scheduling_name = kind == ModelKind::kSeparate ? SeparateScheduling::kNonSteal : SeparateScheduling::kSteal});
}

inline std::unique_ptr<Runtime> StartRuntime(ModelKind kind, size_t workers = 2, RuntimeOptions options = {}) {
  return *Runtime::Start(*MakeModel(kind, workers), std::move(options));
}

// Runs `body` as a task of its own, and does not wait for it. Destroying the runtime does.
template <typename Body>
void PostTo(Executor& executor, Body body) {
  class Posted final : public Task {
   public:
    explicit Posted(Body body) : body_(std::move(body)) {}
    void Run() noexcept override {
      const std::unique_ptr<Posted> owner(this);
      body_();
    }

   private:
    Body body_;
  };
  executor.Post(*std::make_unique<Posted>(std::move(body)).release());
}

// Runs `body` as a task of its own, and waits for it.
template <typename Body>
void RunOn(Executor& executor, Body body) {
  internal::Waiter done;
  PostTo(executor, [&] {
    body();
    done.Wake();
  });
  done.Park();
}

class EveryModel : public testing::TestWithParam<ModelKind> {
 protected:
  static std::shared_ptr<const ThreadModel> MakeModel(size_t workers = 2) {
    return test::MakeModel(GetParam(), workers);
  }
  static std::unique_ptr<Runtime> StartRuntime(size_t workers = 2, RuntimeOptions options = {}) {
    return test::StartRuntime(GetParam(), workers, std::move(options));
  }

  static bool IsFiber() { return GetParam() == ModelKind::kFiberV1 || GetParam() == ModelKind::kFiberV2; }
  static bool IsMerge() { return GetParam() == ModelKind::kMerge; }
  static bool IsSeparate() { return GetParam() == ModelKind::kSeparate || GetParam() == ModelKind::kSeparateSteal; }
  static bool IsActor() { return GetParam() == ModelKind::kActor; }
};

}  // namespace trpc::test

// `suite` is EveryModel or derives from it. Once per suite in a test program.
#define TRPC_ON_EVERY_MODEL(suite) \
  INSTANTIATE_TEST_SUITE_P(, suite, testing::ValuesIn(trpc::test::kEveryModel), testing::PrintToStringParamName())
