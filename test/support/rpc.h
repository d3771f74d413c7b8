#pragma once

// Servers and peers on loopback, for tests of calls:
//
//   const std::unique_ptr<App> server = StartApp(MakeConfig(GetParam(), {.max_conn_num = 2}), service);
//   const auto client = ConnectTo<Greeter>(*server, *server->address());
//
//   RawPeer peer(*server->address());
//   peer.Send("/package.Service/Method", request.SerializeAsString());
//   const std::optional<Frame> reply = peer.Receive();

#include <poll.h>
#include <sys/socket.h>

#include <cerrno>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <utility>

#include "test/support/every_model.h"
#include "test/support/patience.h"
#include "trpc/app.h"
#include "trpc/codec/trpc/protocol.h"
#include "trpc/runtime/check.h"
#include "trpc/runtime/internal/descriptor.h"

namespace trpc::test {

// One thread model instance, no service entry, and a log of errors only.
inline Config MakeConfig(ModelKind kind, size_t workers = 2) {
  return {.thread_models = {{.model = MakeModel(kind, workers)}},
          .server = {.stop_max_wait_time = kPatience},
          .log = {.min_level = LogLevel::kError}};
}

// The same with one entry, which by default takes a free port on loopback.
inline Config MakeConfig(ModelKind kind, ServiceConfig entry, size_t workers = 2) {
  Config config = MakeConfig(kind, workers);
  config.server.services.push_back(std::move(entry));
  return config;
}

// A listening App.
inline std::unique_ptr<App> StartApp(Config config, std::shared_ptr<Service> service, ServeOptions options = {}) {
  std::unique_ptr<App> app = *App::Create(std::move(config));
  Status status = app->Serve(std::move(service), std::move(options));
  if (status.ok()) status = app->Start();
  TRPC_CHECK(status.ok(), status.ToString().c_str());
  return app;
}

// A client of `app` whose only endpoint is `address`.
template <typename Generated>
typename Generated::Client ConnectTo(App& app, const Address& address, ClientConfig config = {.timeout = kPatience}) {
  config.target = address.ToString();
  return *app.Connect<Generated>(std::move(config));
}

// One end of a connection, which says exactly the frames and bytes that a test gives it. It blocks its thread.
class RawPeer {
 public:
  static constexpr CodecOptions kCodecOptions{.max_frame_size = size_t{1} << 30};

  // Connects, as a client.
  explicit RawPeer(const Address& address, const Protocol& protocol = TrpcProtocol())
      : RawPeer(internal::Descriptor(socket(address.family(), SOCK_STREAM | SOCK_CLOEXEC, 0)),
                protocol.NewClientCodec(kCodecOptions)) {
    TRPC_CHECK(connect(socket_.get(), address.data(), address.size()) == 0, "a raw peer cannot connect");
  }
  RawPeer(internal::Descriptor socket, std::unique_ptr<Codec> codec)
      : socket_(std::move(socket)), codec_(std::move(codec)) {}

  // Keeps the frame for Flush, so that several leave in one write.
  void Queue(const FrameHead& head, std::string_view body) {
    Frame frame;
    static_cast<FrameHead&>(frame) = head;
    frame.body.Append(body);
    Queue(frame);
  }
  void Queue(Frame& frame) {
    if (output_.empty()) output_.Reserve(size_t{64} << 10);
    const Status status = codec_->Encode(frame, output_);
    TRPC_CHECK(status.ok(), status.ToString().c_str());
    codec_->Flush(output_);
  }
  void QueueBytes(std::string_view bytes) { output_.Append(bytes); }

  // False if the connection has failed, or has taken nothing for `patience`. The rest stays queued.
  bool Flush(Duration patience = kPatience) {
    while (!output_.empty()) {
      if (!Await(POLLOUT, patience)) return false;
      const std::string_view piece = output_.front();
      const ssize_t size = send(socket_.get(), piece.data(), piece.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
      if (size < 0 && errno != EAGAIN) return false;
      if (size >= 0) output_.Skip(static_cast<size_t>(size));
    }
    return true;
  }

  // A request with the next id, counted from 1.
  bool Send(std::string_view method, std::string_view body) {
    Queue({.id = ++last_id_, .method = method}, body);
    return Flush();
  }

  // Reads into a clear frame. False if the connection has ended, or has been silent for `patience`.
  bool Receive(Frame& frame, Duration patience = kPatience) {
    while (input_.empty() || !*codec_->Decode(input_, frame)) {
      if (ended_ || !Await(POLLIN, patience)) return false;
      const std::span<char> room = input_.Reserve(size_t{16} << 10);
      const ssize_t size = recv(socket_.get(), room.data(), room.size(), 0);
      ended_ = size <= 0;
      input_.Commit(ended_ ? 0 : static_cast<size_t>(size));
    }
    return true;
  }
  // The same without the method, caller and callee, which do not survive moving a frame.
  std::optional<Frame> Receive(Duration patience = kPatience) {
    Frame frame;
    if (!Receive(frame, patience)) return std::nullopt;
    frame.method = frame.caller = frame.callee = {};
    return frame;
  }

  // Whether the other end closes with no further frame.
  [[nodiscard]] bool WaitForClose() { return !Receive() && ended_; }

  void EndOutput() { shutdown(socket_.get(), SHUT_WR); }
  void Close() { socket_ = {}; }
  // Closes with a TCP reset.
  void Reset() {
    const linger at_once{.l_onoff = 1, .l_linger = 0};
    setsockopt(socket_.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    Close();
  }

 private:
  bool Await(int16_t event, Duration patience) const {
    pollfd watched{.fd = socket_.get(), .events = event, .revents = 0};
    return poll(&watched, 1, static_cast<int>(std::chrono::ceil<std::chrono::milliseconds>(patience).count())) > 0;
  }

  internal::Descriptor socket_;
  std::unique_ptr<Codec> codec_;
  Buffer input_;
  Buffer output_;
  uint32_t last_id_ = 0;
  bool ended_ = false;
};

}  // namespace trpc::test
