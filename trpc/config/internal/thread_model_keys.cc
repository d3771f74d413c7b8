#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <memory>
#include <string>
#include <vector>

#include "trpc/config/internal/messages.h"
#include "trpc/config/internal/schema.h"
#include "trpc/runtime/models/actor.h"
#include "trpc/runtime/models/fiber.h"
#include "trpc/runtime/models/internal/placement.h"
#include "trpc/runtime/models/merge.h"
#include "trpc/runtime/models/separate.h"

namespace trpc::internal {
namespace {

constexpr const char* kFiber = "fiber";
constexpr Range kThreadCounts{1, kMostThreads};

void AddStackSize(Keys& keys, size_t& size) {
  keys.Add("fiber_stack_size", size, Range{kSmallestStack, kLargestStack},
           "Bytes of address space for each handler's stack. Memory is used only as it is touched.");
}

void AddPinning(Keys& keys, bool& pinned) {
  keys.Add("disallow_cpu_migration", pinned, "Whether each thread is pinned to a CPU of its own.");
}

class FiberFactory final : public ThreadModelFactory {
 public:
  void Declare(Keys& keys) override {
    keys.Add("concurrency_hint", options_.concurrency_hint, kThreadCounts, "How many workers.")
        .Automatic("one per usable CPU");
    keys.Add("scheduling_group_size", options_.scheduling_group_size, Range{0, kMostThreads},
             "The most workers that share a run queue.")
        .Automatic("a NUMA node's workers, split into groups of 8 to 15");
    keys.AddChoice("fiber_scheduling_name", options_.fiber_scheduling_name,
                   {{"v1", FiberScheduling::kV1}, {"v2", FiberScheduling::kV2}},
                   "`v1` has one queue per group; `v2` also has one per worker.");
    keys.Add("numa_aware", options_.numa_aware, "Whether to use every NUMA node even if fewer could hold the workers.");
    keys.Add("work_stealing_ratio", options_.work_stealing_ratio,
             "A worker looks at its node's other groups once in this many times of running dry. 0 is never.");
    keys.Add("cross_numa_work_stealing_ratio", options_.cross_numa_work_stealing_ratio,
             "The same for the groups of other nodes.");
    keys.AddCpus("fiber_worker_accessible_cpus", options_.fiber_worker_accessible_cpus, "Where the workers run.");
    keys.Add("fiber_worker_disallow_cpu_migration", options_.fiber_worker_disallow_cpu_migration,
             "Whether each worker is pinned to a CPU of its own.");
    AddStackSize(keys, options_.fiber_stack_size);
    keys.Ignore({"reactor_num_per_scheduling_group", "fiber_stack_enable_guard_page", "fiber_run_queue_size",
                 "fiber_pool_num_by_mmap", "reactor_task_queue_size", "enable_gdb_debug"});
  }

  std::shared_ptr<const ThreadModel> Make() const override { return std::make_shared<FiberModel>(options_); }

 private:
  FiberOptions options_;
};

// tRPC-Cpp's name for merge and separate together.
class DefaultFactory final : public ThreadModelFactory {
 public:
  void Declare(Keys& keys) override {
    const auto merge = [this] { return !separate_; };
    keys.AddChoice("io_handle_type", separate_, {{"merge", false}, {"separate", true}},
                   "`merge` runs handlers on the IO threads; `separate` runs them on handle threads.");
    keys.Add("io_thread_num", options_.io_thread_num, kThreadCounts, "How many threads own connections.")
        .Automatic("one per usable CPU on merge, or per four on separate");
    keys.AddCpus("io_cpu_affinitys", options_.io_cpu_affinitys, "Where the IO threads run.");
    keys.Add("handle_thread_num", options_.handle_thread_num, Range{0, kMostThreads},
             "On separate: how many threads run handlers. Not 0 there.")
        .Automatic("on separate, one per usable CPU")
        .IgnoredIf(merge)
        .OnRead([this] {
          return separate_ && options_.handle_thread_num == 0 ? Invalid("separate needs at least 1") : Status();
        });
    keys.AddCpus("handle_cpu_affinitys", options_.handle_cpu_affinitys, "On separate: where the handle threads run.")
        .IgnoredIf(merge);
    AddPinning(keys, options_.disallow_cpu_migration);
    keys.AddSection("scheduling", [this, merge](Keys& scheduling) {
      using enum SeparateScheduling;
      scheduling
          .AddChoice("scheduling_name", options_.scheduling_name,
                     {{"non_steal", kNonSteal}, {"non_fiber", kNonSteal}, {"steal", kSteal}, {"task_steal", kSteal}},
                     "On separate: what a handler spawns goes to the shared queue, or with `steal` and "
                     "`task_steal` to its thread's own, from which idle threads take.")
          .IgnoredIf(merge);
      scheduling.Ignore({"local_queue_size", "max_timer_size"});
    });
    AddStackSize(keys, options_.fiber_stack_size);
    keys.Ignore({"io_thread_task_queue_size", "handle_thread_task_queue_size", "enable_async_io", "io_uring_entries",
                 "io_uring_flags"});
  }

  std::shared_ptr<const ThreadModel> Make() const override {
    if (separate_) return std::make_shared<SeparateModel>(options_);
    return std::make_shared<MergeModel>(MergeOptions{.io_thread_num = options_.io_thread_num,
                                                     .io_cpu_affinitys = options_.io_cpu_affinitys,
                                                     .disallow_cpu_migration = options_.disallow_cpu_migration,
                                                     .fiber_stack_size = options_.fiber_stack_size});
  }

 private:
  bool separate_ = false;
  SeparateOptions options_;
};

class ActorFactory final : public ThreadModelFactory {
 public:
  void Declare(Keys& keys) override {
    keys.Add("io_thread_num", options_.io_thread_num, kThreadCounts, "How many threads own connections.")
        .Automatic("one per four usable CPUs");
    keys.AddCpus("io_cpu_affinitys", options_.io_cpu_affinitys, "Where the IO threads run.");
    keys.Add("handle_thread_num", options_.handle_thread_num, kThreadCounts, "How many workers serve mailboxes.")
        .Automatic("one per usable CPU");
    keys.AddCpus("handle_cpu_affinitys", options_.handle_cpu_affinitys, "Where the workers run.");
    AddPinning(keys, options_.disallow_cpu_migration);
    AddStackSize(keys, options_.fiber_stack_size);
  }

  std::shared_ptr<const ThreadModel> Make() const override { return std::make_shared<ActorModel>(options_); }

 private:
  ActorModelOptions options_;
};

template <typename Model>
bool Is(const ThreadModelConfig& instance) {
  return dynamic_cast<const Model*>(instance.model.get()) != nullptr;
}

bool HasType(const ThreadModelConfig& instance, std::string_view type) {
  if (type == "merge") return Is<MergeModel>(instance);
  return type == "separate" ? Is<SeparateModel>(instance) : instance.type == type;
}

void DeclareInstance(Keys& keys, ThreadModelConfig& instance, const std::string& type, Config& config, Names& names) {
  if (!instance.factory) instance.factory = config.plugins.NewThreadModelFactory(type);
  keys.KeepOrigin(instance.origin);
  keys.Add("instance_name", instance.instance_name, "What services and clients pick the instance by.").Check([&] {
    return ClaimInstanceName(instance.instance_name, names);
  });
  instance.factory->Declare(keys);
  keys.OnRead([&instance, &config, type] {
    instance.type = type;
    instance.model = instance.factory->Make();
    if (!instance.model) return Invalid("its factory made no thread model");
    config.thread_models.push_back(instance);
    return Status();
  });
}

Status CheckInstanceName(const std::string& name, const Config& config) {
  if (std::ranges::count(config.thread_models, name, &ThreadModelConfig::instance_name) > 0) return {};
  std::vector<std::string> known;
  known.reserve(config.thread_models.size());
  for (const ThreadModelConfig& instance : config.thread_models) known.push_back(instance.instance_name);
  // A config built in code may list none, and then has the default one.
  if (known.empty()) known.push_back(ThreadModelConfig().instance_name);
  if (name == known.front()) return {};
  return Invalid(fmt::format("no thread model instance is named {}; {}", Quote(name), Suggest(name, known)));
}

Status PickInstanceOfType(const std::string& type, std::string& name, const Config& config) {
  for (const ThreadModelConfig& instance : config.thread_models) {
    if (!name.empty() && instance.instance_name != name) continue;
    if (HasType(instance, type)) {
      name = instance.instance_name;
      return {};
    }
    if (!name.empty()) return Invalid(fmt::format("the instance {} is not of type {}", Quote(name), type));
  }
  // An unknown name is reported under its own key.
  return name.empty() ? Invalid(fmt::format("global.threadmodel has no instance of type {}", type)) : Status();
}

}  // namespace

Status ClaimInstanceName(const std::string& name, Names& taken) {
  return name.empty() ? Invalid("the name is empty") : ClaimName(name, taken);
}

void AddBuiltInThreadModels(Plugins& plugins) {
  plugins.AddThreadModel<FiberFactory>(kFiber).AddThreadModel<DefaultFactory>("default").AddThreadModel<ActorFactory>(
      "actor");
}

void DeclareThreadModels(Keys& keys, Config& config) {
  keys.CallOthers("thread model");
  std::vector<std::string> types = config.plugins.thread_model_names();
  // The first instance is the one used by default, and in tRPC-Cpp that is fiber whenever there is one.
  std::erase(types, kFiber);
  types.insert(types.begin(), kFiber);
  auto& names = keys.Local<Names>();
  for (const std::string& type : types) {
    auto& instances = keys.Local<std::vector<ThreadModelConfig>>();
    std::ranges::copy_if(config.thread_models, std::back_inserter(instances),
                         [&type](const ThreadModelConfig& instance) { return instance.type == type; });
    keys.AddSections(type, instances, [type, &config, &names](Keys& entry, ThreadModelConfig& instance) {
      DeclareInstance(entry, instance, type, config, names);
    });
  }
  keys.OnRead([&config] {
    if (config.thread_models.empty()) {
      const std::shared_ptr<ThreadModelFactory> factory = config.plugins.NewThreadModelFactory(kFiber);
      config.thread_models.push_back({.model = factory->Make(), .type = kFiber, .factory = factory});
    }
    return Status();
  });
}

void DeclareThreadModelChoice(Keys& keys, std::string& instance_name, const Config& config, std::string automatic) {
  keys.Add("threadmodel_instance_name", instance_name, "The `instance_name` of the thread model to run on.")
      .Automatic(std::move(automatic))
      .Check([&] { return instance_name.empty() ? Status() : CheckInstanceName(instance_name, config); });
  Keys::Choices<std::string> types = {{"merge", "merge"}, {"separate", "separate"}};
  for (const std::string& type : config.plugins.thread_model_names()) types.emplace_back(type, type);
  auto& type = keys.Local<std::string>();
  keys.AddChoice<std::string>("threadmodel_type", type, types, "Picks the first instance of this type.").OnRead([&] {
    return PickInstanceOfType(type, instance_name, config);
  });
}

}  // namespace trpc::internal
