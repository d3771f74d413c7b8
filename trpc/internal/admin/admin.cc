#include "trpc/internal/admin/admin.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "trpc/config/internal/messages.h"
#include "trpc/filters/bearer_token.h"
#include "trpc/internal/admin/admin_page.h"
#include "trpc/internal/admin/state_views.h"
#include "trpc/internal/page/page.h"
#include "trpc/internal/server/server.h"
#include "trpc/internal/side_app.h"
#include "trpc/internal/standard/health.h"
#include "trpc/version.h"

namespace trpc::internal {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view kTextType = "text/plain; charset=utf-8";

Config OwnConfig(const AdminConfig& admin) {
  Config config = SideAppConfig("admin", 2s);
  config.server.services = {{.protocol = "http",
                             .ip = admin.ip,
                             .port = admin.port.value_or(0),
                             .max_conn_num = 1000,
                             .max_packet_size = 16 << 20,
                             .idle_time = admin.idle_time,
                             .adaptive_limit = false,
                             .ssl = admin.ssl}};
  return config;
}

Status Answer(HttpResponse& response, std::string_view type, std::string_view body) {
  response.headers.Set("content-type", type);
  response.body.Append(body);
  return {};
}

Status Answer(HttpResponse& response, const Json& json) {
  return Answer(response, "application/json", json.text() + "\n");
}

Status AnswerProbe(HttpResponse& response, const Status& status) {
  response.status = status.ok() ? 200 : 503;
  return Answer(response, kTextType, fmt::format("{}\n", status.ok() ? "ok" : status.message()));
}

Result<int64_t> ReadNumber(const HttpRequest& request, std::string_view key, Range range, int64_t standard) {
  const std::optional<std::string_view> text = request.query.Find(key);
  if (!text) return standard;
  Result<int64_t> number = range.Parse(*text);
  if (!number.ok()) return Invalid(fmt::format("{}: {}", key, number.status().message()));
  return number;
}

}  // namespace

Result<std::unique_ptr<Admin>> Admin::Start(Subject subject) {
  const AdminConfig& config = subject.app.config().server.admin;
  Result<std::shared_ptr<ServerFilter>> token_checker(std::in_place);
  if (HasToken(config)) {
    token_checker = BearerTokenFactory({config.token, config.token_file}).MakeServerFilter(subject.app.config());
  }
  if (!token_checker.ok()) return std::move(token_checker).status();
  Result<std::unique_ptr<App>> own = App::Create(OwnConfig(config), subject.app.logger());
  if (!own.ok()) return std::move(own).status();
  std::unique_ptr<Admin> admin(new Admin(std::move(subject), *std::move(own), *std::move(token_checker)));
  Status status = admin->own_->Serve(admin->service_);
  if (status.ok()) status = admin->own_->Start();
  if (!status.ok()) return status;
  return admin;
}

Admin::Admin(Subject subject, std::unique_ptr<App> own, std::shared_ptr<ServerFilter> token_checker)
    : subject_(std::move(subject)),
      token_checker_(std::move(token_checker)),
      stacks_(subject_, own->stopping()),
      own_(std::move(own)),
      sampler_(*own_->runtime()) {
  for (const Runtime* runtime : subject_.runtimes) workers_.emplace_back(*runtime);
  AddPublicRoutes();
  AddViews();
  AddActions();
  Sample();
  sampler_.RunEvery(1s, [this] { Sample(); });
}

Status Admin::Stop() {
  sampler_.Cancel();
  return own_->Stop();
}

void Admin::Sample() {
  calls_.Add(subject_.app.metrics().Snapshot());
  for (WorkerHistory& history : workers_) history.Sample();
}

Status Admin::CheckAlive() const {
  const Duration limit = config().stuck_time;
  const auto may_serve = [limit](const WorkerReport& worker) {
    return worker.runs_handlers && worker.stuck_for < limit;
  };
  for (const Server* server : subject_.servers) {
    if (limit == 0s || std::ranges::any_of(Inspector(server->runtime()).Workers(), may_serve)) continue;
    return {StatusCode::kUnavailable,
            fmt::format("every worker of thread model {} is stuck", Quote(server->runtime().options().name))};
  }
  return {};
}

Status Admin::CheckReady() const {
  if (subject_.app.stopping().stop_requested()) return {StatusCode::kUnavailable, "the server is stopping"};
  if (subject_.health.Check("", /*served=*/true) != HealthBoard::State::kServing) {
    return {StatusCode::kUnavailable, "the health service says that it is not serving"};
  }
  return CheckAlive();
}

Json Admin::StatusView() const {
  const ServerConfig& server = subject_.app.config().server;
  const bool named = !server.app.empty() && !server.server.empty();
  size_t stuck = 0;
  for (const Runtime* runtime : subject_.runtimes) {
    const auto is_stuck = [](const WorkerReport& worker) { return worker.stuck_for > 0s; };
    stuck += std::ranges::count_if(Inspector(*runtime).Workers(), is_stuck);
  }
  const Status ready = CheckReady();
  return Json::Object({{"name", named ? server.app + "." + server.server : program_invocation_short_name},
                       {"version", kVersion},
                       {"pid", getpid()},
                       {"uptime", Seconds(Clock::now() - started_)},
                       {"ready", ready.ok()},
                       {"problem", ready.message()},
                       {"stuck_workers", stuck}});
}

void Admin::On(std::string route, Exposure exposure, HttpService::Handler handler) {
  service_->On(std::move(route), [this, exposure, handler = std::move(handler)](
                                     ServerContext& context, const HttpRequest& request, HttpResponse& response) {
    response.headers = {{"cache-control", "no-store"},
                        {"content-security-policy", "default-src 'none'; frame-ancestors 'none'"},
                        {"cross-origin-opener-policy", "same-origin"},
                        {"cross-origin-resource-policy", "same-origin"},
                        {"x-content-type-options", "nosniff"}};
    const auto check_token = [&] {
      Metadata headers = request.headers;
      IncomingCall call{.entry = {}, .shape = CallShape::kUnary, .context = context, .metadata = headers};
      return token_checker_->OnRequest(call);
    };
    const Visitor visitor{context.peer(), request.headers, context.peer_identity() != nullptr};
    Status status = CheckAccess(config(), visitor, exposure, check_token);
    return status.ok() ? handler(context, request, response) : status;
  });
}

void Admin::OnView(std::string route, View view) {
  On(std::move(route), Exposure::kPrivate,
     [view = std::move(view)](ServerContext& /*context*/, const HttpRequest& request, HttpResponse& response) {
       const Result<Json> json = view(request);
       return json.ok() ? Answer(response, *json) : json.status();
     });
}

void Admin::AddPublicRoutes() {
  const std::string script = fmt::format("{}{}", kAdminViewsScript, kAdminShellScript);
  const Page page{.title = "Admin", .style = kAdminStyle, .script = script};
  On("GET /", Exposure::kPage,
     [html = RenderPage(page), policy = PagePolicy(page) + "; frame-ancestors 'none'"](auto&, auto&, auto& response) {
       response.headers.Set("content-security-policy", policy);
       return Answer(response, "text/html; charset=utf-8", html);
     });
  On("GET /healthz", Exposure::kProbe, [this](auto&, auto&, auto& reply) { return AnswerProbe(reply, CheckAlive()); });
  On("GET /readyz", Exposure::kProbe, [this](auto&, auto&, auto& reply) { return AnswerProbe(reply, CheckReady()); });
  On("GET /metrics", Exposure::kMetrics, [this](auto&, auto&, auto& response) {
    return Answer(response, Metrics::kPrometheusContentType, subject_.app.metrics().PrometheusText());
  });
}

void Admin::AddViews() {
  OnView("GET /api/status", [this](auto&) { return StatusView(); });
  OnView("GET /api/methods", [this](const HttpRequest& request) -> Result<Json> {
    const Result<int64_t> id = ReadNumber(request, "id", {}, -1);
    if (!id.ok()) return id.status();
    return calls_.View(*id < 0 ? std::nullopt : std::optional<size_t>(*id));
  });
  OnView("GET /api/workers", [this](auto&) {
    return Json::Object({{"thread_models", Json::Array(workers_, std::mem_fn(&WorkerHistory::View))}});
  });
  OnView("GET /api/connections", [this](auto&) { return ConnectionsView(subject_); });
  OnView("GET /api/backends", [this](auto&) { return BackendsView(subject_.app); });
  OnView("GET /api/calls", [this](auto&) { return RecentCallsView(subject_.app); });
  OnView("GET /api/stacks", [this](auto&) { return stacks_.Stacks(); });
  OnView("GET /api/config", [this](auto&) { return ConfigView(subject_.app.config()); });
  OnView("GET /api/log", [this](auto&) { return LogView(subject_.app.logger()); });
}

void Admin::AddActions() {
  On("PUT /api/log", Exposure::kPrivate, [this](ServerContext& context, const HttpRequest& request, auto& response) {
    Status status = SetLogLevel(subject_.app.logger(), request.body.ToString(), context.peer());
    return status.ok() ? Answer(response, LogView(subject_.app.logger())) : status;
  });
  On("POST /api/profile", Exposure::kPrivate, [this](auto&, const HttpRequest& request, auto& response) {
    const Result<int64_t> seconds = ReadNumber(request, "seconds", {1, 60}, 5);
    if (!seconds.ok()) return seconds.status();
    const std::string format = Fold(request.query.Find("format").value_or("json"));
    if (format != "json" && format != "folded") return Invalid("format: " + Quote(format) + " is not json or folded");
    const Result<NamedProfile> profile = stacks_.Profile(std::chrono::seconds(*seconds));
    if (!profile.ok()) return profile.status();
    return format == "json" ? Answer(response, profile->View()) : Answer(response, kTextType, profile->Folded());
  });
}

}  // namespace trpc::internal
