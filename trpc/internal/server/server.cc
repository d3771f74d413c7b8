#include "trpc/internal/server/server.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "trpc/internal/exception_text.h"
#include "trpc/internal/observe/service_observer.h"
#include "trpc/internal/server/server_connection.h"
#include "trpc/runtime/net/internal/socket.h"
#include "trpc/runtime/net/internal/tls/context.h"

namespace trpc::internal {

Server::Server(ServiceConfig config, std::shared_ptr<const Protocol> protocol, Runtime& runtime, bool serial_services,
               MemoryBudget& memory)
    : config_(std::move(config)),
      protocol_(std::move(protocol)),
      runtime_(runtime),
      serial_services_(serial_services),
      memory_(memory),
      dispatcher_(config_, runtime),
      connections_(runtime.polling_groups().size()) {}

Status Server::Add(std::shared_ptr<Service> service, ServeOptions options,
                   std::shared_ptr<const FilterChain<IncomingCall>> filters) {
  if (service->service_kind() == ServiceKind::kMessages && !protocol_->exchanges_messages()) {
    return {StatusCode::kInvalidArgument,
            fmt::format(R"(the service "{}" exchanges messages, which "protocol: {}" cannot; write "protocol: tlv")",
                        service->service_name(), config_.protocol)};
  }
  if (service->service_kind() == ServiceKind::kHttpRoutes && !protocol_->serves_http_routes()) {
    return {
        StatusCode::kInvalidArgument,
        fmt::format(R"(the service "{}" has HTTP routes, which "protocol: {}" cannot serve; write "protocol: auto")",
                    service->service_name(), config_.protocol)};
  }
  Dispatch dispatch = config_.dispatch;
  if (dispatch == Dispatch::kAuto) {
    dispatch = serial_services_ ? Dispatch::kService : Dispatch::kConcurrent;
    if (protocol_->exchanges_messages()) dispatch = Dispatch::kConnection;
    if (options.key) dispatch = Dispatch::kKey;
  }
  if (dispatch == Dispatch::kKey && !options.key) {
    return {StatusCode::kInvalidArgument, R"("dispatch: key" needs a key function in the options of Serve)"};
  }
  if (config_.dispatch_pin_keys && !runtime_.has_named_threads()) {
    return {StatusCode::kInvalidArgument, "dispatch_pin_keys needs the separate or merge thread model"};
  }
  // A stream lasts as long as its peer likes, so it keeps a whole service's turn only where the entry asks for that.
  const bool frees_streams = config_.dispatch == Dispatch::kAuto && dispatch == Dispatch::kService;
  const auto streams = [](const Method& method) { return method.shape != CallShape::kUnary; };
  if (frees_streams && std::ranges::any_of(service->service_methods(), streams)) {
    logger().Info(R"(the streams of {} run beside its other calls; "dispatch: service" makes them take turns too)",
                  service->service_name());
  }
  has_hooks_ |= options.on_open || options.on_close;
  return router_.Add({std::move(service), std::move(options), dispatch, std::move(filters), config_.adaptive_limit,
                      frees_streams ? Dispatch::kConcurrent : dispatch});
}

void Server::AddStandard(std::shared_ptr<Service> service, std::shared_ptr<const FilterChain<IncomingCall>> filters) {
  const Status status = router_.Add({.service = std::move(service), .options = {}, .filters = std::move(filters)});
  TRPC_CHECK(status.ok(), "a standard service's method has another handler");
}

Status Server::Bind(TlsContexts& tls) {
  auto context = tls.Open(TlsRole::kServer, config_.ssl, protocol_->alpn_names());
  if (!context.ok()) return std::move(context).status();
  tls_ = *std::move(context);
  const Result<Address> wanted =
      config_.unix_path.empty() ? Address::FromIp(config_.ip, config_.port) : Address::FromUnixPath(config_.unix_path);
  if (!wanted.ok()) return wanted.status();
  Result<Descriptor> socket = Listen(*wanted);
  if (!socket.ok()) return std::move(socket).status().WithContext(fmt::format("listen on {}", wanted->ToString()));
  bound_ = *std::move(socket);
  address_ = LocalAddress(bound_);
  return {};
}

void Server::Unbind() {
  if (address_.family() == AF_UNIX) unlink(address_.unix_path().c_str());
  // GCC warns of the unset bytes in an empty temporary.
  static const Address kNone;
  address_ = kNone;
  bound_ = {};
}

std::unique_ptr<Codec> Server::NewCodec(const Protocol& protocol) const {
  return protocol.NewServerCodec({.max_frame_size = config_.max_packet_size,
                                  .stream_window = config_.stream_max_window_size,
                                  .max_streams = config_.max_stream_num,
                                  .methods = &router_,
                                  .http_routes = &router_.http_routes()});
}

void Server::Accept() {
  accepting_ = true;
  listener_.emplace(*runtime_.polling_groups().front(), std::move(bound_), logger(),
                    [this](Descriptor socket, Address peer) { OnAccept(std::move(socket), std::move(peer)); });
}

void Server::OnAccept(Descriptor socket, Address peer) {
  std::unique_lock lock(mutex_);
  if (config_.max_conn_num != 0 && connection_count_ >= config_.max_conn_num) {
    lock.unlock();
    Complain(peer, "max_conn_num is reached");
    if (ServiceObserver* observer = router_.observer()) observer->CountRefusal(Refusal::kMaxConnections);
    return;
  }
  // The group with the fewest, and among equals each in turn.
  size_t place = last_id_ % connections_.size();
  for (size_t index = 0; index < connections_.size(); ++index) {
    if (connections_[index].size() < connections_[place].size()) place = index;
  }
  const Accepted accepted{std::chrono::floor<Accepted::Seconds>(CoarseNow()), socket.get()};
  auto connection = std::make_shared<ServerConnection>(*this, *runtime_.polling_groups()[place], ++last_id_,
                                                       std::move(socket), std::move(peer));
  connections_[place].emplace(connection.get(), accepted);
  ++connection_count_;
  lock.unlock();
  if (ServiceObserver* observer = router_.observer()) observer->CountOpened();
  connection->Start();
}

void Server::Forget(ServerConnection& connection) {
  if (ServiceObserver* observer = router_.observer()) observer->CountClosed();
  const auto groups = runtime_.polling_groups();
  const auto place = static_cast<size_t>(std::ranges::find(groups, &connection.group()) - groups.begin());
  const std::lock_guard lock(mutex_);
  connections_[place].erase(&connection);
  if (--connection_count_ == 0) emptied_.notify_all();
}

void Server::Enter(Phase phase) {
  if (phase == Phase::kDraining) {
    close_by_ = After(std::chrono::seconds(1));
    if (address_.family() == AF_UNIX) unlink(address_.unix_path().c_str());
  }
  if (phase == Phase::kDraining && listener_) {
    listener_->Close([this] {
      const std::lock_guard lock(mutex_);
      accepting_ = false;
      emptied_.notify_all();
    });
  }
  std::unique_lock lock(mutex_);
  // A client that is sent away dials again at once. It has to be refused, since after a reset it could not know whether
  // its call ran. The wait is short, for the listener's thread may be stuck in a handler.
  constexpr std::chrono::milliseconds kLongestWait(100);
  if (phase == Phase::kDraining) emptied_.wait_for(lock, kLongestWait, [this] { return !accepting_; });
  phase_ = phase;
  for (const auto& group : connections_) {
    for (const auto& [connection, accepted] : group) connection->Notify();
  }
}

bool Server::WaitUntilEmpty(TimePoint deadline) {
  std::unique_lock lock(mutex_);
  return emptied_.wait_until(lock, deadline, [this] { return !accepting_ && connection_count_ == 0; });
}

void Server::RunHooks(std::function<void(const Connection&)> ServeOptions::* hook, const Connection& connection) const {
  for (const auto& served : router_.services()) {
    try {
      if (served->options.*hook) (served->options.*hook)(connection);
    } catch (...) {
      logger().Error("a connection hook threw, so the connection closes: {}", CaughtExceptionText());
      connection.Close();
    }
  }
}

void Server::Complain(const Address& peer, std::string_view cause) {
  const TimePoint now = CoarseNow();
  if (TimePoint next = next_complaint_;
      now >= next && next_complaint_.compare_exchange_strong(next, now + std::chrono::seconds(1))) {
    logger().Warning("closing the connection from {}: {}", peer.ToString(), cause);
  }
}

}  // namespace trpc::internal
