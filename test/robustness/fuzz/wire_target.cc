// The input's first byte says which end is tried, and how; the rest is what its peer sends before it closes. Whatever
// that is, the server must close the connection and the client must end its calls. This reaches each codec together
// with the connection and stream state machines above it.

#include <fmt/core.h>
#include <poll.h>
#include <spdlog/logger.h>
#include <sys/socket.h>

#include <array>
#include <mutex>
#include <thread>

#include "test/robustness/fuzz/target.h"
#include "test/robustness/fuzz/wire_scripts.h"
#include "test/robustness/socket_faults.h"
#include "test/support/certificates.h"
#include "test/support/rpc.h"
#include "trpc/internal/client/clients.h"
#include "trpc/runtime/net/internal/tls/context.h"

namespace trpc::test {
namespace {

using internal::Descriptor;

// Small, so that short inputs reach them.
constexpr size_t kMaxPacketSize = 4096;
constexpr uint32_t kWindow = 1024;
constexpr std::string_view kAdminToken = "token";

enum class Setup : uint8_t {
  kPlain,
  // The other side of each choice: fibers, metrics, ordered calls, pooled connections, retries, TLV's other framing.
  kElaborate,
  // No recording can finish a handshake, so this tries the ways for one to fail.
  kTls,
  // kElaborate, but for HTTP's server it is the admin port that is tried.
  kAdmin,
};

// An input's first byte.
struct Choice {
  static Choice From(char byte) {
    const auto bits = static_cast<uint8_t>(byte);
    return {(bits & 1) != 0, (bits & 2) != 0, static_cast<Setup>(bits >> 2 & 3), size_t{bits} >> 4};
  }
  char ToByte() const {
    return static_cast<char>(script << 4 | static_cast<size_t>(setup) << 2 | (in_pieces ? 2 : 0) |
                             (tries_client ? 1 : 0));
  }

  bool tries_client = false;
  bool in_pieces = false;
  Setup setup = Setup::kPlain;
  size_t script = 0;
};

Descriptor SocketFor(const Address& address) {
  return Descriptor(socket(address.family(), SOCK_STREAM | SOCK_CLOEXEC, 0));
}

Descriptor Dial(const Address& address) {
  Descriptor dialled = SocketFor(address);
  TRPC_CHECK(connect(dialled.get(), address.data(), address.size()) == 0, "the server no longer listens");
  return dialled;
}

// Empty at the end of the input.
std::string Hear(int socket) {
  std::array<char, 16 << 10> bytes;
  const ssize_t size = recv(socket, bytes.data(), bytes.size(), 0);
  return {bytes.data(), static_cast<size_t>(std::max<ssize_t>(size, 0))};
}

// Inputs are far smaller than a socket's buffer, so this need not read meanwhile.
void Say(int socket, std::string_view bytes) { send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL); }

void SayAndAwaitClose(const Descriptor& socket, std::string_view bytes) {
  Say(socket.get(), bytes);
  shutdown(socket.get(), SHUT_WR);
  while (!Hear(socket.get()).empty()) {
  }
}

// What each of the two said, until one of them closed.
std::array<std::string, 2> Relay(const Descriptor& first, const Descriptor& second) {
  std::array<pollfd, 2> ends{{{first.get(), POLLIN, 0}, {second.get(), POLLIN, 0}}};
  std::array<std::string, 2> said;
  while (poll(ends.data(), ends.size(), -1) > 0) {
    const size_t from = ends[0].revents != 0 ? 0 : 1;
    const std::string bytes = Hear(ends[from].fd);
    if (bytes.empty()) break;
    said[from] += bytes;
    Say(ends[1 - from].fd, bytes);
  }
  return said;
}

// A real server, and real clients of `peer`.
class RealEnds {
 public:
  RealEnds(const std::string& protocol, Setup setup, const Authority& authority, const Address& peer)
      : client_{.target = peer.ToString(),
                .protocol = protocol,
                .timeout = {},
                .max_packet_size = kMaxPacketSize,
                .stream_max_window_size = kWindow} {
    // The path is relative, so that it lies in the folder of the run.
    Config config = MakeConfig(setup == Setup::kElaborate ? ModelKind::kFiberV1 : ModelKind::kMerge,
                               {.protocol = protocol == "tlv" ? "tlv" : "auto",
                                .unix_path = fmt::format("{}-{}.sock", protocol, static_cast<int>(setup)),
                                .max_packet_size = kMaxPacketSize,
                                .max_stream_num = 8,
                                .stream_max_window_size = kWindow},
                               1);
    config.log.min_level = LogLevel::kCritical;
    ServiceConfig& entry = config.server.services.front();
    if (setup == Setup::kTls) {
      entry.ssl = authority.ServerOptions();
      client_.ssl = authority.ClientOptions();
      client_.ssl.sni_name = "localhost";
    } else if (setup == Setup::kElaborate) {
      config.server.admin = {.port = 0, .token = std::string(kAdminToken)};
      entry.dispatch = Dispatch::kConnection;
      entry.dispatch_queue_length = 4;
      client_.is_conn_complex = false;
      client_.idempotent_methods = {"*"};
      if (protocol == "tlv") entry.protocol = client_.protocol = "ltv_little_endian";
    }
    app_ = *App::Create(std::move(config));
    for (const auto& service : ServicesFor(protocol)) TRPC_CHECK(app_->Serve(service).ok(), "cannot serve");
    TRPC_CHECK(app_->Start().ok() && Validate(client_, app_->config()).ok(), "cannot start");
    keeps_tls_context_ = NewClient();
  }

  const App& app() const { return *app_; }

  // Not App::OpenStub, whose check of the config takes far longer than a conversation.
  Stub NewClient() {
    const std::array runtimes = {app_->runtime()};
    return Stub(*clients_.Open(*app_, client_, {}, tls_, runtimes));
  }

 private:
  ClientConfig client_;
  std::unique_ptr<App> app_;
  internal::TlsContexts tls_{Logger()};
  internal::Clients clients_;
  std::optional<Stub> keeps_tls_context_;
};

class WireTarget final : public FuzzTarget {
 public:
  explicit WireTarget(std::string_view protocol) : protocol_(protocol), scripts_(ScriptsFor(protocol)) {
    unlink(peer_.unix_path().c_str());
    TRPC_CHECK(bind(listener_.get(), peer_.data(), peer_.size()) == 0 && listen(listener_.get(), SOMAXCONN) == 0,
               "cannot listen");
    for (const Setup setup : kSetups) ends_.push_back(std::make_unique<RealEnds>(protocol_, setup, authority_, peer_));
  }

  // Each script's conversation with the real server, seen from both ends.
  std::vector<std::string> Seeds() override {
    std::vector<std::string> seeds;
    for (const Setup setup : kSetups) {
      for (size_t script = 0; script < (setup == Setup::kTls ? 1 : scripts_.size()); ++script) {
        const std::array<std::string, 2> said = Record(EndsOf(setup), scripts_[script]);
        seeds.push_back(Choice{.setup = setup}.ToByte() + said[0]);
        seeds.push_back(Choice{.tries_client = true, .setup = setup, .script = script}.ToByte() + said[1]);
      }
    }
    if (protocol_ != "http") return seeds;
    for (const std::string& request : AdminRequests(kAdminToken)) {
      seeds.push_back(Choice{.setup = Setup::kAdmin}.ToByte() + request);
    }
    return seeds;
  }

  void Run(std::string_view input) override {
    const Choice choice = Choice::From(input[0]);
    input.remove_prefix(1);
    InjectSocketFaults({.short_per_mille = choice.in_pieces ? 900U : 0U, .seed = choice.script + input.size()});
    RealEnds& ends = EndsOf(choice.setup);
    if (choice.tries_client) {
      SetAnswer(input);
      scripts_[choice.script % scripts_.size()](ends.NewClient());
    } else if (choice.setup == Setup::kAdmin && protocol_ == "http") {
      TryAdminPort(ends.app(), input);
    } else {
      SayAndAwaitClose(Dial(*ends.app().address()), input);
    }
  }

 private:
  static constexpr std::array kSetups = {Setup::kPlain, Setup::kElaborate, Setup::kTls};

  static void TryAdminPort(const App& app, std::string_view input) {
    // The profiler's route, the only one with this verb, rightly takes seconds.
    if (input.find("POST") != std::string_view::npos) return;
    SayAndAwaitClose(Dial(*app.admin_address()), input);
    app.logger().native().set_level(spdlog::level::critical);
  }

  RealEnds& EndsOf(Setup setup) const {
    return *ends_[static_cast<size_t>(setup == Setup::kAdmin ? Setup::kElaborate : setup)];
  }

  Descriptor Accept() const { return Descriptor(accept(listener_.get(), nullptr, nullptr)); }

  // What the client and the server say on the script's first connection. A pool may open more.
  std::array<std::string, 2> Record(RealEnds& ends, const Script& script) const {
    std::array<std::string, 2> said;
    std::jthread acceptor([&](const std::stop_token& stop) {
      std::vector<std::jthread> relays;
      while (relays.empty() || !stop.stop_requested()) {
        if (pollfd waiting{listener_.get(), POLLIN, 0}; poll(&waiting, 1, 1) <= 0) continue;
        relays.emplace_back([&, first = relays.empty(), client = Accept()] {
          std::array<std::string, 2> relayed = Relay(client, Dial(*ends.app().address()));
          shutdown(client.get(), SHUT_RDWR);
          if (first) said = std::move(relayed);
        });
      }
    });
    script(ends.NewClient());
    acceptor = {};
    return said;
  }

  void SetAnswer(std::string_view answer) {
    const std::lock_guard lock(mutex_);
    answer_ = answer;
    if (!std::exchange(answering_, true)) std::thread([this] { Answer(); }).detach();
  }

  // To every connection, once it has spoken. A client may keep several open, so none is waited for.
  [[noreturn]] void Answer() {
    struct Caller {
      Descriptor socket;
      bool answered = false;
    };
    std::vector<Caller> callers;
    while (true) {
      std::vector<pollfd> watched = {{listener_.get(), POLLIN, 0}};
      for (const Caller& caller : callers) watched.push_back({caller.socket.get(), POLLIN, 0});
      if (poll(watched.data(), watched.size(), -1) <= 0) continue;
      for (size_t i = 0; i < callers.size(); ++i) {
        if (watched[i + 1].revents == 0) continue;
        Caller& caller = callers[i];
        if (Hear(caller.socket.get()).empty()) {
          caller.socket = {};
        } else if (!std::exchange(caller.answered, true)) {
          const std::lock_guard lock(mutex_);
          Say(caller.socket.get(), answer_);
          shutdown(caller.socket.get(), SHUT_WR);
        }
      }
      std::erase_if(callers, [](const Caller& caller) { return !caller.socket.valid(); });
      if (watched[0].revents != 0) callers.push_back({Accept()});
    }
  }

  const std::string protocol_;
  const std::vector<Script> scripts_;
  const Authority authority_;
  const Address peer_ = *Address::FromUnixPath(protocol_ + "-peer.sock");
  const Descriptor listener_ = SocketFor(peer_);
  // By Setup.
  std::vector<std::unique_ptr<RealEnds>> ends_;

  std::mutex mutex_;
  bool answering_ = false;
  std::string answer_;
};

}  // namespace

std::unique_ptr<FuzzTarget> NewWireTarget(std::string_view protocol) { return std::make_unique<WireTarget>(protocol); }

}  // namespace trpc::test
