#include "test/robustness/fuzz/wire_scripts.h"

#include <fmt/core.h>

#include <algorithm>
#include <iterator>
#include <tuple>

#include "test/robustness/fuzz/notes.h"
#include "test/robustness/mirror.h"
#include "test/support/patience.h"
#include "trpc/http_client.h"
#include "trpc/http_service.h"
#include "trpc/reflection_client.h"
#include "trpc/tlv_service.h"

namespace trpc::test {
namespace {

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
  return {unary(ContentType::kProtobuf, Compression::kNone),
          unary(ContentType::kProtobuf, Compression::kGzip),
          unary(ContentType::kJson, Compression::kNone),
          [](const Stub& stub) {
            Note note;
            note.set_fail(-3);
            note.set_text("no \xc3\xa9%");
            std::ignore = Mirror::Client(stub).Unary(note);
          },
          [](const Stub& stub) { ReadAll(Mirror::Client(stub).Download(FullNote())); },
          [](const Stub& stub) { std::ignore = stub.CallRaw("/grpc.health.v1.Health/Check", Buffer("\n\x01x")); }};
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

}  // namespace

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
  routes->OnStream("PUT /files/{path...}", [](ServerContext&, const HttpRequest&, HttpServerStream& stream) {
    stream.Respond({});
    for (Buffer piece; stream.Read(piece) && stream.Write(piece);) {
    }
    return stream.status();
  });
  return {std::make_shared<MirrorService>(MirrorService::Limits{}), routes};
}

std::vector<std::string> AdminRequests(std::string_view token) {
  const std::string head = fmt::format(
      " HTTP/1.1\r\nHost: [::1]:80\r\nOrigin: http://[::1]:80\r\nSec-Fetch-Site: same-origin\r\n"
      "Authorization: Bearer {}\r\n",
      token);
  std::vector<std::string> requests = {
      "PUT /api/log" + head + "Content-Length: 23\r\n\r\n{\"a\":[],\"level\":\"off\"} ",
      "GET /readyz HTTP/1.1\r\nHost: name.test.\r\n\r\n"};
  for (const char* path : {"", "healthz", "metrics", "api/status", "api/methods?id=0", "api/workers", "api/connections",
                           "api/backends", "api/calls", "api/stacks", "api/config", "api/log"}) {
    requests.push_back(fmt::format("GET /{}{}\r\n", path, head));
  }
  return requests;
}

}  // namespace trpc::test
