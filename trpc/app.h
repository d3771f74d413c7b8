#pragma once

#include <memory>
#include <stop_token>
#include <string_view>
#include <utility>
#include <vector>

#include "trpc/client_state.h"
#include "trpc/config/config.h"
#include "trpc/metrics.h"
#include "trpc/runtime/log.h"
#include "trpc/runtime/net/address.h"
#include "trpc/runtime/result.h"
#include "trpc/runtime/runtime.h"
#include "trpc/serve_options.h"
#include "trpc/service.h"
#include "trpc/stub.h"

namespace trpc {

namespace internal {
class Admin;
}  // namespace internal

// Owns the threads, servers and clients that a Config describes. A process may have several.
//
// Serve and Connect find their config entry by the name given to them, else by the proto service's full name, else by
// the last part of that, else as the only entry.
class App {
 public:
  // Starts the thread models. Nothing listens until Start.
  static Result<std::unique_ptr<App>> Create(Config config = {});

  App(const App&) = delete;
  App& operator=(const App&) = delete;
  // Stops, if Stop was not called.
  ~App();

  // Call it before Start. With no `server.service` entry at all, services share a free port on loopback.
  Status Serve(std::shared_ptr<Service> service, ServeOptions options = {});

  // A generated service's client, such as Connect<helloworld::Greeter>(). The first call opens the connection.
  template <typename Generated>
  Result<typename Generated::Client> Connect(std::string_view name = {}) {
    return Wrap<Generated>(OpenStubFor(Generated::kName, name));
  }
  template <typename Generated>
  Result<typename Generated::Client> Connect(ClientConfig config) {
    if (config.name.empty()) config.name = Generated::kName;
    return Wrap<Generated>(OpenStubFor(Generated::kName, std::move(config)));
  }
  // The same without generated code.
  Result<Stub> OpenStub(std::string_view name = {}) { return OpenStubFor({}, name); }
  Result<Stub> OpenStub(ClientConfig config) { return OpenStubFor({}, std::move(config)); }

  // Listens, and tells the registry if there is one. Fails if an address is taken, if a `server.service` entry was
  // given no service, or if the registry refuses.
  Status Start();

  // Withdraws from the registry, stops accepting, refuses new calls and waits up to `stop_max_wait_time` for those in
  // flight; then cancels the rest and closes the clients. Fails if tasks still have not ended. A later call looks
  // again, as does the destructor, which frees nothing while any is left. Not from a handler.
  Status Stop();

  // Stopped when Stop begins. Background tasks watch it, since Stop waits for them too.
  std::stop_token stopping() const;

  // What the health service says of a service, or with the empty name of the whole server. All that is served is
  // healthy until it is set otherwise, and nothing is once Stop begins.
  void SetHealth(std::string_view service, bool serving);
  bool IsHealthy(std::string_view service = {}) const;

  // After Start: where the entry with this name listens, or the first entry.
  Result<Address> address(std::string_view name = {}) const;
  // After Start: where the admin port listens.
  Result<Address> admin_address() const;
  // The thread model instance with this name, or the first. Null if there is none.
  Runtime* runtime(std::string_view instance_name = {}) const;
  // The open clients, with what each knows of its endpoints.
  std::vector<ClientState> clients() const;
  const Config& config() const;
  const Logger& logger() const;
  Metrics metrics() const;

 private:
  friend class internal::Admin;
  struct State;
  // For a valid config with a thread model.
  static Result<std::unique_ptr<App>> Create(Config config, Logger logger);
  explicit App(std::unique_ptr<State> state);

  // `service_name` is the proto service's, if there is one.
  Result<Stub> OpenStubFor(std::string_view service_name, std::string_view name);
  Result<Stub> OpenStubFor(std::string_view service_name, ClientConfig config);
  template <typename Generated>
  static Result<typename Generated::Client> Wrap(Result<Stub> stub) {
    if (!stub.ok()) return std::move(stub).status();
    return typename Generated::Client(*std::move(stub));
  }

  std::unique_ptr<State> state_;
};

}  // namespace trpc
