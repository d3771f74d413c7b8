#pragma once

// The admin port. It is an HTTP service in a small App of its own, with one thread that runs nothing else, so that it
// shares no queue, poller or limit with the App that it shows. All but Start and Stop happens on that thread.

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "trpc/filter.h"
#include "trpc/http_service.h"
#include "trpc/internal/admin/access.h"
#include "trpc/internal/admin/call_history.h"
#include "trpc/internal/admin/stack_views.h"
#include "trpc/internal/admin/subject.h"
#include "trpc/internal/admin/worker_history.h"
#include "trpc/runtime/timer.h"

namespace trpc::internal {

class Admin {
 public:
  // Listens as the subject's config says.
  static Result<std::unique_ptr<Admin>> Start(Subject subject);

  // If this fails, a request is still using this object and its subject.
  Status Stop();
  Address address() const { return *own_->address(); }

 private:
  using View = std::function<Result<Json>(const HttpRequest& request)>;

  Admin(Subject subject, std::unique_ptr<App> own, std::shared_ptr<ServerFilter> token_checker);

  const AdminConfig& config() const { return subject_.app.config().server.admin; }
  void Sample();
  // Each fails with the cause.
  Status CheckAlive() const;
  Status CheckReady() const;
  Json StatusView() const;

  void AddPublicRoutes();
  void AddViews();
  void AddActions();
  void On(std::string route, Exposure exposure, HttpService::Handler handler);
  void OnView(std::string route, View view);

  const Subject subject_;
  const TimePoint started_ = Clock::now();
  // Null without a token.
  const std::shared_ptr<ServerFilter> token_checker_;
  const std::shared_ptr<HttpService> service_ = std::make_shared<HttpService>("the admin page");
  CallHistory calls_;
  std::vector<WorkerHistory> workers_;
  StackViews stacks_;
  // Last, so that its thread ends before what it uses.
  const std::unique_ptr<App> own_;
  Timer sampler_;
};

}  // namespace trpc::internal
