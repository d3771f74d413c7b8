#include "trpc/internal/side_app.h"

#include <memory>
#include <utility>

#include "trpc/runtime/thread_model.h"

namespace trpc::internal {
namespace {

class OneThread final : public ThreadModel {
 public:
  explicit OneThread(std::string name) : name_(std::move(name)) {}

  Result<Layout> Plan(const Topology& /*topology*/) const override {
    return Layout{.groups = {{.name = name_, .workers = {CpuList()}, .sticky = true}}, .summary = "1 thread"};
  }

 private:
  const std::string name_;
};

}  // namespace

Config SideAppConfig(const std::string& name, std::chrono::milliseconds stop_max_wait_time) {
  Config config{.thread_models = {{.instance_name = name, .model = std::make_shared<OneThread>(name)}}};
  config.server.stop_max_wait_time = stop_max_wait_time;
  config.log.min_level = LogLevel::kCritical;
  return config;
}

}  // namespace trpc::internal
