#pragma once

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "test/trpc/rpc/fixture.h"
#include "trpc/http_service.h"
#include "trpc/runtime/sync/event.h"

namespace trpc::test {

using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using testing::StartsWith;

// Each frame is whatever bytes have come.
class Unframed final : public Protocol, Codec {
 public:
  std::unique_ptr<Codec> NewServerCodec(const CodecOptions& /*options*/) const override {
    return std::unique_ptr<Codec>(new Unframed);
  }
  std::unique_ptr<Codec> NewClientCodec(const CodecOptions& options) const override { return NewServerCodec(options); }

 private:
  Result<bool> Decode(Buffer& input, Frame& frame) override {
    frame.body = std::move(input);
    return true;
  }
  Status Encode(Frame& /*frame*/, Buffer& /*output*/) override { return {StatusCode::kUnimplemented, "queue bytes"}; }
};

// One end of a connection that speaks HTTP as text, without the codec under test.
class TextPeer : public RawPeer {
 public:
  explicit TextPeer(const App& server) : RawPeer(*server.address(), Unframed()) {}
  explicit TextPeer(RawServer& server) : RawPeer(server.Accept(Unframed())) {}

  bool Say(std::string_view text, Duration patience = kPatience) {
    QueueBytes(text);
    return Flush(patience);
  }
  // Up to and with `end`, or all there is.
  std::string Until(std::string_view end) {
    while (heard_.find(end) == std::string::npos && Hear()) {
    }
    const size_t at = heard_.find(end);
    return Take(at == std::string::npos ? at : at + end.size());
  }
  // A head, and as much body as its Content-Length says.
  std::string Message() {
    constexpr std::string_view kLength = "\r\ncontent-length: ";
    const std::string head = Until("\r\n\r\n");
    const size_t at = head.find(kLength);
    const size_t length = at == std::string::npos ? 0 : std::stoul(head.substr(at + kLength.size()));
    while (heard_.size() < length && Hear()) {
    }
    return head + Take(length);
  }
  std::string Ask(std::string_view request) { return Say(request) ? Message() : "could not send"; }
  // All that comes before the other end closes.
  std::string Rest() {
    while (Hear()) {
    }
    EXPECT_TRUE(WaitForClose());
    return Take(std::string::npos);
  }

 private:
  bool Hear() {
    const std::optional<Frame> frame = Receive();
    if (frame) heard_ += frame->body.ToString();
    return frame.has_value();
  }
  std::string Take(size_t size) {
    std::string taken = heard_.substr(0, size);
    heard_.erase(0, size);
    return taken;
  }

  std::string heard_;
};

inline std::string Head(std::string_view line, std::string_view headers = {}) {
  return fmt::format("{} HTTP/1.1\r\nHost: test\r\n{}\r\n", line, headers);
}
inline std::string Request(std::string_view line, std::string_view body, std::string_view headers = {}) {
  return Head(line, fmt::format("{}Content-Length: {}\r\n", headers, body.size())).append(body);
}
inline std::string Json(std::string_view msg) { return fmt::format(R"({{"msg":"{}"}})", msg); }
inline const std::string kPostHello = fmt::format("POST {}", kSayHello);
inline std::string Post(std::string_view msg, std::string_view headers = {}) {
  return Request(kPostHello, Json(msg), headers);
}

inline auto Answers(int status, const std::string& text = {}) {
  return AllOf(StartsWith(fmt::format("HTTP/1.1 {} ", status)), HasSubstr(text));
}

inline constexpr std::string_view kSpell = "/test.Speller/Spell";
inline constexpr std::string_view kRepeat = "/test.Speller/Repeat";

class Speller final : public Service {
 public:
  Speller()
      : Service("test.Speller", {Method::Of<&Speller::Spell>(std::string(kSpell)),
                                 Method::Of<&Speller::Repeat>(std::string(kRepeat))}) {}

  // One message for each letter. It fails at a '!', and from a '*' goes on until the stream fails.
  Status Spell(ServerContext& context, const HelloRequest& request, ServerWriter<HelloReply> replies) {
    HelloReply reply;
    for (const char letter : request.msg()) {
      if (letter == '!') return {StatusCode::kAborted, "no\n\ndata: more"};
      reply.set_msg(std::string(letter == '*' ? 10'000 : 1, letter));
      while (replies.Write(reply) && letter == '*') {
      }
    }
    if (request.msg().ends_with('.')) context.reply_trailers().Add("stop", "full");
    ended.Set();
    return replies.status();
  }

  Status Repeat(ServerContext& /*context*/, ServerStream<HelloRequest, HelloRequest> stream) {
    for (HelloRequest request; stream.Read(request);) stream.Write(request);
    return stream.status();
  }

  Event ended;
};

// Its streamed routes say here how they ended.
struct Streamed {
  std::atomic<size_t> bytes = 0;
  Status status;
  Event may_read;
  Event ended;
};

class HttpTest : public RpcTest {
 protected:
  HttpTest() { streamed_.may_read.Set(); }

  // `greeter`, a Speller and the routes below, on one port.
  std::unique_ptr<App> StartAll(ServiceConfig entry = {}, std::shared_ptr<Service> greeter = Echo()) {
    std::unique_ptr<App> app = *App::Create(ConfigWith(std::move(entry)));
    for (const auto& service : {std::move(greeter), NewRoutes(), std::shared_ptr<Service>(speller_)}) {
      EXPECT_TRUE(IsOk(app->Serve(service)));
    }
    EXPECT_TRUE(IsOk(app->Start()));
    return app;
  }

  const std::shared_ptr<Speller> speller_ = std::make_shared<Speller>();
  Streamed streamed_;

 private:
  static Status Describe(ServerContext& context, const HttpRequest& request, HttpResponse& response) {
    std::string text(context.method());
    for (const Metadata* values : {&request.parameters, &request.query}) {
      for (const auto [key, value] : *values) text += fmt::format("|{}={}", key, value);
    }
    response.status = std::stoi(std::string(request.headers.Find("x-status").value_or("200")));
    if (const auto name = request.query.Find("header")) response.headers.Add(*name, *request.query.Find("value"));
    response.body.Append(text + "|" + request.body.ToString());
    return {};
  }

  std::shared_ptr<Service> NewRoutes() {
    auto routes = std::make_shared<HttpService>("routes");
    for (const char* route : {"GET /users/{id}", "GET /users/me", "PUT /users/{id}", "GET /files/{path...}"}) {
      routes->On(route, Describe);
    }
    routes->OnStream("PUT /upload", [this](ServerContext&, const HttpRequest& request, HttpServerStream& stream) {
      if (request.query.Find("refuse")) return Status(StatusCode::kPermissionDenied, "not today");
      streamed_.may_read.Wait();
      for (Buffer piece; stream.Read(piece);) streamed_.bytes += piece.size();
      streamed_.status = stream.status();
      stream.Write(Buffer(fmt::format("took {}.", streamed_.bytes.load())));
      streamed_.ended.Set();
      return streamed_.status;
    });
    routes->OnStream("GET /download/{size}",
                     [this](ServerContext&, const HttpRequest& request, HttpServerStream& stream) {
                       stream.Respond({.headers = request.query});
                       const Buffer block(std::string(50'000, 'd'));
                       for (size_t left = std::stoul(std::string(*request.parameters.Find("size"))); left > 0;) {
                         const Buffer piece = block.Sub(0, std::min(left, block.size()));
                         if (!stream.Write(piece)) break;
                         left -= piece.size();
                         streamed_.bytes += piece.size();
                       }
                       streamed_.status = stream.status();
                       streamed_.ended.Set();
                       return request.query.Find("x-fail") ? Status(StatusCode::kDataLoss, "the disk broke") : Status();
                     });
    return routes;
  }
};

}  // namespace trpc::test
