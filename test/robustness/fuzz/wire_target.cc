// The input's first byte says which end is tried, and how; the rest is what its peer sends before it closes. Whatever
// that is, the server must close the connection and the client must end its calls. This reaches each codec together
// with the connection and stream state machines above it.

#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <functional>
#include <mutex>
#include <thread>
#include <tuple>

#include "test/robustness/fuzz/notes.h"
#include "test/robustness/fuzz/target.h"
#include "test/robustness/mirror.h"
#include "test/robustness/socket_faults.h"
#include "test/support/rpc.h"
#include "trpc/http_client.h"
#include "trpc/http_service.h"
#include "trpc/reflection_client.h"
#include "trpc/tlv_service.h"

namespace trpc::test {
namespace {

using internal::Descriptor;

constexpr uint8_t kTriesClient = 1;
constexpr uint8_t kInPieces = 2;
constexpr int kScriptShift = 2;
// Small, so that short inputs reach them.
constexpr size_t kMaxPacketSize = 4096;
constexpr uint32_t kWindow = 1024;

// What a client does. Any outcome will do, so long as there is one.
using Script = std::function<void(const Stub&)>;

template <typename Stream>
void ReadAll(const Stream& stream) {
  for (Note note; stream.Read(note);) {
  }
}

std::vector<Script> CallScripts() {
  const auto unary = [](ContentType type, Compression compression) {
    return [=](const Stub& stub) {
      ReplyExtras extras;
      std::ignore = Mirror::Client(stub).Unary(
          FullNote(), {.timeout = kPatience,
                       .metadata = {{"key", "value"},
                                    {"key-bin", "\xff"},
                                    {"traceparent", "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"}},
                       .content_type = type,
                       .compression = compression,
                       .reply_extras = &extras});
    };
  };
  return {unary(ContentType::kProtobuf, Compression::kNone), unary(ContentType::kProtobuf, Compression::kGzip),
          unary(ContentType::kJson, Compression::kNone),
          [](const Stub& stub) {
            Note note;
            note.set_fail(-3);
            note.set_text("no \xc3\xa9%");
            std::ignore = Mirror::Client(stub).Unary(note);
          },
          [](const Stub& stub) { ReadAll(Mirror::Client(stub).Download(FullNote())); }};
}

std::vector<Script> MultiplexedScripts() {
  return {[](const Stub& stub) {
            const Mirror::Client client(stub);
            const auto chat = client.Chat();
            const auto upload = client.Upload();
            const auto abandoned = client.Download(FullNote());
            auto call = client.async().Unary(FullNote(), {.attachment = Buffer("attached")});
            for (int i = 0; i < 3; ++i) std::ignore = chat.Write(FullNote()) && upload.Write(FullNote());
            abandoned.Cancel();
            chat.CloseWrites();
            ReadAll(chat);
            std::ignore = upload.Finish();
            std::ignore = std::move(call).Get();
          },
          [](const Stub& stub) {
            const auto chat = Mirror::Client(stub).Chat({.compression = Compression::kGzip});
            for (Note note = FullNote(); note.id() < 20 && chat.Write(note) && chat.Read(note);) {
              note.set_id(std::max<uint64_t>(note.id(), 7) + 1);
            }
          },
          [](const Stub& stub) { std::ignore = ReflectionClient(stub).FindService(std::string(Mirror::kName)); }};
}

std::vector<Script> HttpScripts() {
  return {[](const Stub& stub) { std::ignore = HttpClient(stub).Get("/notes/a%20b?x=1&y=%2F"); },
          [](const Stub& stub) { std::ignore = HttpClient(stub).Send({.verb = "HEAD", .path = "/notes/1"}); },
          [](const Stub& stub) {
            const Result<HttpClientStream> stream =
                HttpClient(stub).Open({.verb = "PUT", .path = "/files/a/b", .headers = {{"expect", "100-continue"}}});
            if (!stream.ok()) return;
            stream->Write(Buffer("some bytes"));
            std::ignore = stream->Response();
            for (Buffer piece; stream->Read(piece);) {
            }
          }};
}

std::vector<Script> ScriptsFor(std::string_view protocol) {
  if (protocol == "tlv") return {[](const Stub& stub) { std::ignore = stub.SendRaw("1", Buffer("payload")); }};
  std::vector<Script> scripts = CallScripts();
  std::ranges::move(protocol == "http" ? HttpScripts() : MultiplexedScripts(), std::back_inserter(scripts));
  return scripts;
}

std::vector<std::shared_ptr<Service>> ServicesFor(std::string_view protocol) {
  if (protocol == "tlv") {
    auto echo = std::make_shared<TlvService>("echo");
    echo->On(1,
             [](ServerContext& context, const Buffer& payload) { return SendTlv(context.connection(), 1, payload); });
    return {echo};
  }
  auto routes = std::make_shared<HttpService>("routes");
  routes->On("GET /notes/{id}", [](ServerContext&, const HttpRequest& request, HttpResponse& response) {
    response = {.headers = request.query, .body = Buffer(*request.parameters.Find("id"))};
    return Status();
  });
  routes->OnStream("PUT /files/{path...}", [](ServerContext&, const HttpRequest&, HttpStream& stream) {
    stream.Respond({});
    for (Buffer piece; stream.Read(piece) && stream.Write(piece);) {
    }
    return stream.status();
  });
  return {std::make_shared<MirrorService>(MirrorService::Limits{}), routes};
}

Descriptor UnixSocket() { return Descriptor(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)); }

Descriptor Dial(const Address& address) {
  Descriptor dialled = UnixSocket();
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

class WireTarget final : public FuzzTarget {
 public:
  explicit WireTarget(std::string_view protocol) : protocol_(protocol), scripts_(ScriptsFor(protocol)) {
    Config config = MakeConfig(ModelKind::kMerge,
                               {.protocol = protocol == "tlv" ? "tlv" : "auto",
                                .unix_path = server_.unix_path(),
                                .max_packet_size = kMaxPacketSize,
                                .max_stream_num = 8,
                                .stream_max_window_size = kWindow},
                               1);
    config.log.min_level = LogLevel::kCritical;
    app_ = *App::Create(std::move(config));
    for (const auto& service : ServicesFor(protocol)) TRPC_CHECK(app_->Serve(service).ok(), "cannot serve");
    unlink(peer_.unix_path().c_str());
    TRPC_CHECK(app_->Start().ok() && bind(listener_.get(), peer_.data(), peer_.size()) == 0 &&
                   listen(listener_.get(), SOMAXCONN) == 0,
               "cannot listen");
  }

  // Each script's conversation with the real server, seen from both ends.
  std::vector<std::string> Seeds() override {
    std::vector<std::string> seeds;
    for (size_t i = 0; i < scripts_.size(); ++i) {
      std::array<std::string, 2> said;
      std::thread relay([&] { said = Relay(Accept(), Dial(server_)); });
      RunScript(i);
      relay.join();
      seeds.push_back(static_cast<char>(0) + said[0]);
      seeds.push_back(static_cast<char>(i << kScriptShift | kTriesClient) + said[1]);
    }
    return seeds;
  }

  void Run(std::string_view input) override {
    const auto choice = static_cast<uint8_t>(input[0]);
    input.remove_prefix(1);
    InjectSocketFaults({.short_per_mille = (choice & kInPieces) != 0 ? 900U : 0U, .seed = choice + input.size()});
    if ((choice & kTriesClient) == 0) {
      SayAndAwaitClose(Dial(server_), input);
      return;
    }
    {
      const std::lock_guard lock(mutex_);
      answer_ = input;
    }
    std::call_once(answering_, [this] { std::thread([this] { Answer(); }).detach(); });
    RunScript((choice >> kScriptShift) % scripts_.size());
  }

 private:
  Descriptor Accept() const { return Descriptor(accept(listener_.get(), nullptr, nullptr)); }

  void RunScript(size_t index) const {
    scripts_[index](*app_->OpenStub({.target = peer_.ToString(),
                                     .protocol = protocol_,
                                     .timeout = {},
                                     .max_packet_size = kMaxPacketSize,
                                     .stream_max_window_size = kWindow}));
  }

  [[noreturn]] void Answer() {
    while (true) {
      const Descriptor connection = Accept();
      if (Hear(connection.get()).empty()) continue;
      std::unique_lock lock(mutex_);
      const std::string answer = answer_;
      lock.unlock();
      SayAndAwaitClose(connection, answer);
    }
  }

  const std::string protocol_;
  const std::vector<Script> scripts_;
  // Relative, so that they lie in the folder of the run.
  const Address server_ = *Address::FromUnixPath(protocol_ + "-server.sock");
  const Address peer_ = *Address::FromUnixPath(protocol_ + "-peer.sock");
  const Descriptor listener_ = UnixSocket();
  std::unique_ptr<App> app_;

  std::once_flag answering_;
  std::mutex mutex_;
  std::string answer_;
};

}  // namespace

std::unique_ptr<FuzzTarget> NewWireTarget(std::string_view protocol) { return std::make_unique<WireTarget>(protocol); }

}  // namespace trpc::test
