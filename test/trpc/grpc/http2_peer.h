#pragma once

// One end of an HTTP/2 connection that says exactly the frames that a test gives it. It blocks its thread.

#include <nghttp2/nghttp2.h>
#include <sys/socket.h>

#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "test/support/patience.h"
#include "trpc/runtime/check.h"
#include "trpc/runtime/internal/descriptor.h"
#include "trpc/runtime/net/address.h"

namespace trpc::test::http2 {

using Headers = std::vector<std::pair<std::string, std::string>>;

inline constexpr uint8_t kEndStream = NGHTTP2_FLAG_END_STREAM;
inline constexpr uint8_t kEndHeaders = NGHTTP2_FLAG_END_HEADERS;
inline constexpr size_t kLargestFrame = 16'384;
inline constexpr int64_t kFirstWindow = 65'535;

inline std::string Number(size_t value, int bytes = 4) {
  std::string text;
  while (bytes-- > 0) text += static_cast<char>(value >> (8 * bytes));
  return text;
}

inline uint32_t NumberIn(std::string_view bytes) {
  uint32_t value = 0;
  for (const char byte : bytes) value = value << 8 | static_cast<uint8_t>(byte);
  return value;
}

inline std::string Frame(uint8_t type, uint8_t flags, uint32_t id, std::string_view payload = {}) {
  return Number(payload.size(), 3) + Number(type, 1) + Number(flags, 1) + Number(id) + std::string(payload);
}

inline std::string Setting(uint16_t name, uint32_t value) { return Number(name, 2) + Number(value); }
inline std::string Reset(uint32_t id, uint32_t code) { return Frame(NGHTTP2_RST_STREAM, 0, id, Number(code)); }
inline std::string Data(uint32_t id, std::string_view bytes, uint8_t flags = 0) {
  return Frame(NGHTTP2_DATA, flags, id, bytes);
}
// With gRPC's prefix.
inline std::string Message(std::string_view body, uint8_t compressed = 0) {
  return Number(compressed, 1) + Number(body.size()) + std::string(body);
}

// In HPACK. With `remember`, the pair also enters the peer's table.
inline std::string Literal(std::string_view name, std::string_view value, bool remember = false) {
  std::string block(1, remember ? '\x40' : '\0');
  for (const std::string_view text : {name, value}) {
    block += static_cast<char>(std::min<size_t>(text.size(), 127));
    for (auto rest = static_cast<int64_t>(text.size()) - 127; rest >= 0; rest = rest >= 128 ? rest >> 7 : -1) {
      block += static_cast<char>((rest & 127) | (rest >= 128 ? 128 : 0));
    }
    block += text;
  }
  return block;
}

inline std::string Block(const Headers& headers) {
  std::string block;
  for (const auto& [name, value] : headers) block += Literal(name, value);
  return block;
}

// HEADERS, and as many CONTINUATIONs as the block needs.
inline std::string HeaderFrames(uint32_t id, std::string_view block, uint8_t flags = 0) {
  std::string frames;
  for (size_t at = 0; at < block.size(); at += kLargestFrame) {
    const uint8_t last = at + kLargestFrame >= block.size() ? kEndHeaders : 0;
    frames += Frame(at == 0 ? NGHTTP2_HEADERS : NGHTTP2_CONTINUATION, at == 0 ? flags | last : last, id,
                    block.substr(at, kLargestFrame));
  }
  return frames;
}

inline std::string RequestBlock(std::string_view path, const Headers& more = {}) {
  return Block({{":method", "POST"},
                {":scheme", "http"},
                {":path", std::string(path)},
                {":authority", "localhost"},
                {"content-type", "application/grpc"}}) +
         Block(more);
}

inline std::string Request(uint32_t id, std::string_view path, std::string_view body, const Headers& more = {}) {
  return HeaderFrames(id, RequestBlock(path, more)) + Data(id, Message(body), kEndStream);
}

// What the other end has said on one stream.
struct Heard {
  std::map<std::string, std::string> headers;  // And trailers.
  std::string data;
  bool ended = false;
  std::optional<uint32_t> reset;
  int64_t window = kFirstWindow;  // What it has allowed in all.
};

class Peer {
 public:
  // Connects, and greets as a client.
  explicit Peer(const Address& address, std::string_view settings = {})
      : Peer(internal::Descriptor(socket(address.family(), SOCK_STREAM | SOCK_CLOEXEC, 0))) {
    TRPC_CHECK(connect(socket_.get(), address.data(), address.size()) == 0, "an HTTP/2 peer cannot connect");
    Send(NGHTTP2_CLIENT_MAGIC + Frame(NGHTTP2_SETTINGS, 0, 0, settings));
  }

  // Greets as a server.
  static Peer Accept(const internal::Descriptor& listener, std::string_view settings = {}) {
    Peer peer(internal::Descriptor(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC)));
    TRPC_CHECK(peer.Take(NGHTTP2_CLIENT_MAGIC_LEN) == NGHTTP2_CLIENT_MAGIC, "the client's preface is wrong");
    peer.Send(Frame(NGHTTP2_SETTINGS, 0, 0, settings));
    return peer;
  }

  // Whether all of it was taken.
  bool Send(std::string_view bytes) {
    while (!bytes.empty()) {
      const ssize_t size = send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
      if (size < 0 && errno != EINTR) return false;
      if (size > 0) bytes.remove_prefix(static_cast<size_t>(size));
    }
    return true;
  }
  void Close() { socket_ = {}; }

  // Reads frames until `condition` holds. False if the connection ends or falls silent first.
  template <typename Condition>
  [[nodiscard]] bool ReadUntil(Condition condition) {
    while (!condition()) {
      if (!ReadFrame()) return false;
    }
    return true;
  }
  // Once it has ended, or the connection has.
  Heard& Await(uint32_t id) {
    std::ignore = ReadUntil([&] { return streams[id].ended || streams[id].reset; });
    return streams[id];
  }
  [[nodiscard]] bool AwaitClose() {
    return !ReadUntil([] { return false; }) && closed_;
  }
  // Whether the other end has answered all that was sent.
  [[nodiscard]] bool Sync() {
    Send(Frame(NGHTTP2_PING, 0, 0, "sync...."));
    return ReadUntil([this, wanted = pongs + 1] { return pongs == wanted; });
  }
  void ForbidHeaderTable() { nghttp2_hd_inflate_change_table_size(inflater_.get(), 0); }

  struct GoAway {
    uint32_t last_id;
    uint32_t code;
  };
  std::map<uint32_t, Heard> streams;  // 0 is the connection.
  std::vector<GoAway> goaways;
  bool answers_pings = true;
  int pings = 0;
  int pongs = 0;

 private:
  explicit Peer(internal::Descriptor socket) : socket_(std::move(socket)) {
    nghttp2_hd_inflater* inflater = nullptr;
    nghttp2_hd_inflate_new(&inflater);
    inflater_.reset(inflater);
    const timeval patience{.tv_sec = kPatience.count(), .tv_usec = 0};
    for (const int option : {SO_RCVTIMEO, SO_SNDTIMEO}) {
      setsockopt(socket_.get(), SOL_SOCKET, option, &patience, sizeof patience);
    }
  }

  std::optional<std::string> Take(size_t size) {
    std::string bytes(size, '\0');
    for (size_t taken = 0; taken < size;) {
      // With a timeout on the socket, even a pause of the process cuts this short.
      const ssize_t got = recv(socket_.get(), bytes.data() + taken, size - taken, 0);
      if (got > 0) {
        taken += static_cast<size_t>(got);
      } else if (got == 0 || errno != EINTR) {
        closed_ = got == 0 || errno != EAGAIN;
        return std::nullopt;
      }
    }
    return bytes;
  }

  bool ReadFrame() {
    const std::optional<std::string> head = Take(9);
    const std::optional<std::string> body = head ? Take(NumberIn(head->substr(0, 3))) : std::nullopt;
    if (!body) return false;
    const auto type = static_cast<uint8_t>((*head)[3]);
    const auto flags = static_cast<uint8_t>((*head)[4]);
    const bool ack = (flags & NGHTTP2_FLAG_ACK) != 0;
    Heard& stream = streams[NumberIn(head->substr(5))];
    if (type == NGHTTP2_DATA || type == NGHTTP2_HEADERS) stream.ended |= (flags & kEndStream) != 0;
    if (type == NGHTTP2_DATA) stream.data += *body;
    if (type == NGHTTP2_HEADERS) Inflate(*body, stream);
    if (type == NGHTTP2_RST_STREAM) stream.reset = NumberIn(*body);
    if (type == NGHTTP2_WINDOW_UPDATE) stream.window += NumberIn(*body);
    if (type == NGHTTP2_GOAWAY) goaways.push_back({NumberIn(body->substr(0, 4)), NumberIn(body->substr(4, 4))});
    if (type == NGHTTP2_SETTINGS && !ack) Send(Frame(type, NGHTTP2_FLAG_ACK, 0));
    if (type == NGHTTP2_PING) ++(ack ? pongs : pings);
    if (type == NGHTTP2_PING && !ack && answers_pings) Send(Frame(type, NGHTTP2_FLAG_ACK, 0, *body));
    return true;
  }

  void Inflate(std::string_view block, Heard& stream) {
    const auto text = [](const uint8_t* data, size_t size) { return std::string(data, data + size); };
    for (int flags = 0; (flags & NGHTTP2_HD_INFLATE_FINAL) == 0;) {
      nghttp2_nv pair{};
      const ssize_t used = nghttp2_hd_inflate_hd2(inflater_.get(), &pair, &flags,
                                                  reinterpret_cast<const uint8_t*>(block.data()), block.size(), 1);
      TRPC_CHECK(used >= 0, "the other end's HPACK is wrong");
      block.remove_prefix(used);
      if ((flags & NGHTTP2_HD_INFLATE_EMIT) != 0) {
        stream.headers[text(pair.name, pair.namelen)] = text(pair.value, pair.valuelen);
      }
    }
    nghttp2_hd_inflate_end_headers(inflater_.get());
  }

  struct Deleter {
    void operator()(nghttp2_hd_inflater* inflater) const { nghttp2_hd_inflate_del(inflater); }
  };
  internal::Descriptor socket_;
  std::unique_ptr<nghttp2_hd_inflater, Deleter> inflater_;
  bool closed_ = false;
};

}  // namespace trpc::test::http2
