// Our server, against a client that writes HTTP by hand.

#include <chrono>
#include <optional>
#include <string>
#include <thread>
#include <tuple>
#include <vector>

#include "test/trpc/http/fixture.h"
#include "trpc/codec/compression.h"

namespace trpc::test {
namespace {

using namespace std::chrono_literals;

class HttpServerTest : public HttpTest {};
TRPC_ON_EVERY_MODEL(HttpServerTest);

constexpr std::string_view kChunked = "Transfer-Encoding: chunked\r\n";
constexpr std::string_view kLastChunk = "\r\n0\r\n\r\n";
// Far more than the windows and the sockets hold.
constexpr size_t kFlood = size_t{64} << 20;

// On a busy machine a short idle_time can pass before the request is sent, and it is then sent again.
std::string AskBeforeIdle(const App& server, std::string_view request, std::optional<TextPeer>& peer) {
  std::string answer;
  EXPECT_TRUE(Eventually([&] { return (answer = peer.emplace(server).Ask(request)).starts_with("HTTP"); }));
  return answer;
}

TEST_P(HttpServerTest, AnswersEachContentTypeInKindOnOneConnection) {
  for (const char* protocol : {"auto", "http", "trpc_over_http"}) {
    const std::unique_ptr<App> server = StartAll({.protocol = protocol});
    TextPeer peer(*server);
    EXPECT_EQ(peer.Ask(Post("hi", "content-TYPE: Application/JSON; charset=utf-8\r\n")),
              "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\ncontent-length: 12\r\n\r\n" + Json("hi"));
    EXPECT_THAT(peer.Ask(Request(kPostHello, Body("hi"), "Content-Type: application/x-protobuf\r\n")),
                AllOf(Answers(200, "content-type: application/x-protobuf"), EndsWith(Body("hi"))));
    EXPECT_THAT(peer.Ask("\r\n" + Head(kPostHello)), Answers(200, Json("")));
    EXPECT_THAT(peer.Ask(Head(kPostHello, kChunked) + "3;x=y\r\n{\"m\r\n8\r\nsg\":\"c\"}\r\n0\r\nA: b\r\n\r\n"),
                Answers(200, Json("c")));
    Buffer zipped(Json("zip"));
    ASSERT_TRUE(IsOk(Compress(zipped, {.compression = Compression::kGzip})));
    EXPECT_THAT(peer.Ask(Request(kPostHello, zipped.ToString(), "Content-Encoding: gzip\r\nAccept-Encoding: br\r\n")),
                Answers(200, Json("zip")));
    EXPECT_THAT(peer.Ask(Post("bye", "Connection: close\r\n")), Answers(200, "connection: close"));
    EXPECT_EQ(peer.Rest(), "");
  }
}

TEST_P(HttpServerTest, FailuresGetAFittingStatusAndKeepTheConnection) {
  const std::unique_ptr<App> server = StartAll();
  TextPeer peer(*server);
  const std::vector<std::tuple<std::string, int, std::string>> cases = {
      {Post("fail:7"), 500, R"({"code":"UNKNOWN","message":"requested failure","func_ret":7})"},
      {Post("big:999999999999"), 400, R"("code":"INVALID_ARGUMENT")"},
      {Post("sleep:30000", "trpc-timeout: 1\r\n"), 504, "trpc-ret: 24\r\n"},
      {Post("x", "trpc-timeout: soon\r\n"), 400, "trpc-timeout"},
      {Post("x", "trpc-trans-info: {\r\n"), 400, "trpc-trans-info"},
      {Request(kPostHello, "{\"msg\":"), 400, "not valid JSON"},
      {Request(kPostHello + "o", "{}"), 404, "no such method"},
      {Request("POST /no.Such/Thing", "{}"), 404, "trpc-ret: 11\r\n"},
      {Head(fmt::format("GET {}", kSayHello)), 405, "allow: POST\r\n"},
      {Head("DELETE /users/1"), 405, "allow: GET, HEAD, PUT\r\n"},
      {Head("GET /users/"), 404, "no such route"},
      {Head("GET /files/a/%2e%2E/b"), 400, "segment"},
      {Post("x", "Content-Type: text/xml\r\n"), 415, "text/xml"},
      {Post("x", "Content-Type: text/plain\r\nOrigin: http://page.test\r\n"), 415, "web page"},
      {Post("x", "Content-Encoding: br\r\n"), 415, "gzip"},
      {Post("x", "Expect: miracles\r\n"), 417, "100-continue"},
      {Post("x", "Host: second\r\n"), 400, "one Host"},
      {Request(fmt::format("POST {}", kRepeat), "{}"), 501, "gRPC"},
      {Post("still here"), 200, "still here"}};
  for (const auto& [request, status, text] : cases) {
    EXPECT_THAT(peer.Ask(request), AllOf(Answers(status, text), HasSubstr("application/json"))) << request;
  }
}

TEST_P(HttpServerTest, BrokenOrOversizedRequestsAreAnsweredAndEndTheConnection) {
  const std::unique_ptr<App> server = StartAll({.max_packet_size = 1000});
  const auto times = [](size_t count, std::string_view text) {
    std::string all;
    while (count-- > 0) all += text;
    return all;
  };
  const std::string chunked = Head(kPostHello, kChunked);
  const std::vector<std::pair<std::string, int>> cases = {
      {"GET /" + std::string(70'000, 'a'), 414},
      {"GET / HTTP/1.1\r\nA: " + std::string(70'000, 'a'), 431},
      {"GET / HTTP/1.1\r\n" + times(12'000, "A: b\r\n"), 431},
      {Head("GET /users/1", times(256, "A: b\r\n")), 431},
      {Post("x", "Content-Length: 3\r\n"), 400},
      {Post("x", kChunked), 400},
      {Head(kPostHello, "Content-Length: 2\r\nTransfer-Encoding: chunked\r\n"), 400},
      {Head(kPostHello, "Content-Length: 2, 3\r\n"), 400},
      {Head(kPostHello, "Content-Length: -1\r\n"), 400},
      {Head(kPostHello, "Content-Length: +2\r\n"), 400},
      {Head(kPostHello, "Content-Length: 18446744073709551618\r\n"), 400},
      {Head(kPostHello, "Content-Length : 2\r\n"), 400},
      {Head(kPostHello, "Transfer-Encoding: gzip\r\n"), 400},
      {Head(kPostHello, "Transfer-Encoding: gzip, chunked\r\n"), 501},
      {Head(kPostHello, times(2, kChunked)), 400},
      {Head(kPostHello, "A: b\nContent-Length: 2\r\n"), 400},
      {Head(kPostHello, "A: b\rContent-Length: 2\r\n"), 400},
      {Head(kPostHello, "A: b\r\n Content-Length: 2\r\n"), 400},
      {Head(kPostHello, "Content-Length: 1001\r\n"), 413},
      {Head(kPostHello, "Content-Length: 1001\r\nExpect: 100-continue\r\n"), 413},
      {chunked + times(1001, "1\r\nx\r\n"), 413},
      {chunked + "zz\r\n", 400},
      {chunked + "10000000000000002\r\n{}\r\n0\r\n\r\n", 400},
      {chunked + "2\r\n{}x\r\n0\r\n\r\n", 400},
      {chunked + "2;" + std::string(9000, 'e'), 400},
      {chunked + "0\r\n" + times(2000, "A: b\r\n"), 400},
      {"POST /users/1 HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n", 400},
      {"GET / HTTP/3.0\r\n\r\n", 505},
      {"hello\r\n\r\n", 400}};
  for (const auto& [request, status] : cases) {
    TextPeer peer(*server);
    // What follows the fault must not be taken for a request.
    EXPECT_THAT(peer.Ask(request + Post("smuggled")),
                AllOf(Answers(status, "connection: close"), HasSubstr("\"code\"")))
        << request.substr(0, 200);
    EXPECT_EQ(peer.Rest(), "");
  }
}

TEST_P(HttpServerTest, RequestsAtTheLimitsAreServedUnlessTheyInflate) {
  const std::unique_ptr<App> server = StartAll({.max_packet_size = 1000});
  TextPeer peer(*server);
  EXPECT_THAT(peer.Ask(Post(std::string(1000 - Json("").size(), 'x'))), Answers(200));
  Buffer bomb(Json(std::string(100'000, 'x')));
  ASSERT_TRUE(IsOk(Compress(bomb, {.compression = Compression::kGzip})));
  EXPECT_THAT(peer.Ask(Request(kPostHello, bomb.ToString(), "Content-Encoding: gzip\r\n")), Answers(413));
  std::string headers;
  for (int count = 0; count < 254; ++count) headers += "A: b\r\n";
  const size_t room = 65'536 - Head("GET /users/1", headers + "B: \r\n").size();
  EXPECT_THAT(peer.Ask(Head("GET /users/1", headers + "B: " + std::string(room, 'b') + "\r\n")), Answers(200));
}

TEST_P(HttpServerTest, ClientThatSendsAllOfARefusedBodyStillGetsTheAnswer) {
  const std::unique_ptr<App> server = StartAll({.max_packet_size = 1000});
  const std::string body(size_t{16} << 20, 'x');
  EXPECT_THAT(TextPeer(*server).Ask(Request(kPostHello, body)), Answers(413, "max_packet_size"));
  EXPECT_THAT(TextPeer(*server).Ask(Request("PUT /upload?refuse", body)), Answers(403, "connection: close"));
}

TEST_P(HttpServerTest, StalledRequestsGet408AndIdleConnectionsNothing) {
  const std::unique_ptr<App> server = StartAll({.idle_time = 50ms});
  EXPECT_EQ(TextPeer(*server).Rest(), "");
  for (const std::string& start : {std::string("GET /users/1 HTT"), Head(kPostHello, "Content-Length: 9\r\n") + "{",
                                   Head("PUT /upload", kChunked) + "5\r\nab"}) {
    std::optional<TextPeer> peer;
    EXPECT_THAT(AskBeforeIdle(*server, start, peer), Answers(408));
    EXPECT_EQ(peer->Rest(), "");
  }
}

TEST_P(HttpServerTest, PipelinedRequestsAreAnsweredInOrderAfterAHalfClose) {
  const std::unique_ptr<App> server = StartAll();
  TextPeer peer(*server);
  std::string requests = Post("sleep:5000") + Head("GET /missing") + Head("HEAD /users/1");
  for (int index = 0; index < 100; ++index) requests += Post(std::to_string(index));
  peer.Say(requests + "POST /cut");
  peer.EndOutput();
  EXPECT_THAT(peer.Message(), Answers(200, "sleep"));
  EXPECT_THAT(peer.Message(), Answers(404));
  EXPECT_THAT(peer.Until("\r\n\r\n"), Answers(200, "content-length: 21\r\n"));
  for (int index = 0; index < 100; ++index) ASSERT_THAT(peer.Message(), Answers(200, Json(std::to_string(index))));
  EXPECT_THAT(peer.Rest(), Answers(400, "ended within the request"));
}

TEST_P(HttpServerTest, ContinueIsSentOnlyForABodyThatIsWanted) {
  const std::unique_ptr<App> server = StartAll();
  constexpr std::string_view kExpect = "Expect: 100-Continue\r\nContent-Length: 11\r\n";
  TextPeer peer(*server);
  EXPECT_EQ(peer.Ask(Head(kPostHello, kExpect)), "HTTP/1.1 100 Continue\r\n\r\n");
  EXPECT_THAT(peer.Ask(Json("x")), Answers(200, Json("x")));
  EXPECT_THAT(peer.Ask(Head("PUT /upload", kExpect)), Answers(100));
  peer.Say(Json("x"));
  EXPECT_THAT(peer.Until(kLastChunk), Answers(200, "took 11."));
  EXPECT_THAT(peer.Ask(Head("POST /missing", kExpect)), Answers(404, "connection: close"));
}

TEST_P(HttpServerTest, Http10ClosesUnlessAskedToKeepAliveAndGetsNoChunks) {
  const std::unique_ptr<App> server = StartAll();
  TextPeer peer(*server);
  EXPECT_THAT(peer.Ask("GET /users/1 HTTP/1.0\r\nConnection: keep-alive\r\n\r\n"), Answers(200, "keep-alive"));
  peer.Say("GET /download/3 HTTP/1.0\r\nConnection: keep-alive\r\n\r\n");
  EXPECT_THAT(peer.Rest(), EndsWith("connection: close\r\n\r\nddd"));
}

TEST_P(HttpServerTest, MostSpecificRouteGetsDecodedParameters) {
  const std::unique_ptr<App> server = StartAll();
  TextPeer peer(*server);
  EXPECT_THAT(peer.Ask(Head("GET /users/me")), EndsWith("GET /users/me|"));
  EXPECT_THAT(peer.Ask(Head("GET /users/a%2Fb+c?q=x+y%26&flag")), EndsWith("GET /users/{id}|id=a/b+c|q=x y&|flag=|"));
  EXPECT_THAT(peer.Ask(Head("GET http://test/files/a/b.txt")), EndsWith("|path=a/b.txt|"));
  EXPECT_THAT(peer.Ask(Request("PUT /users/me", "body", "X-Status: 201\r\n")),
              AllOf(Answers(201, "application/octet-stream"), EndsWith("PUT /users/{id}|id=me|body")));
  EXPECT_EQ(peer.Ask(Head("GET /users/1", "X-Status: 204\r\n")), "HTTP/1.1 204 No Content\r\n\r\n");
  EXPECT_THAT(peer.Ask(Head("GET /users/1", "X-Status: 100\r\n")), Answers(500, "200 to 599"));
}

TEST_P(HttpServerTest, ServeRefusesRoutesThatCannotWork) {
  const auto serve = [](const char* protocol, std::initializer_list<const char*> routes) {
    auto service = std::make_shared<HttpService>("routes");
    for (const char* route : routes) service->On(route, {});
    return (*App::Create(ConfigWith({.protocol = protocol})))->Serve(service);
  };
  EXPECT_TRUE(Is(serve("grpc", {"GET /"}), StatusCode::kInvalidArgument, "protocol: auto"));
  EXPECT_TRUE(Is(serve("http", {"/users"}), StatusCode::kInvalidArgument, "a verb"));
  EXPECT_TRUE(Is(serve("http", {"GET /{rest...}/x"}), StatusCode::kInvalidArgument, "last"));
  EXPECT_TRUE(Is(serve("http", {"GET /{a}", "GET /{b}"}), StatusCode::kAlreadyExists, "same requests"));
}

TEST_P(HttpServerTest, MetadataAndErrorTextCannotBreakOutOfAHeader) {
  const auto hostile = [](ServerContext& context, const HelloRequest& request, HelloReply& /*reply*/) {
    const std::string text = "x\r\nevil: 1\r\n\r\n<script>";
    context.reply_metadata() = {{"note", text}, {text, "1"}, {"Content-Length", "0"}, {":status", "302"}};
    if (request.msg() == "long") context.reply_metadata().Add("long", std::string(70'000, 'x'));
    return request.msg() == "fail" ? Status(StatusCode::kNotFound, text + std::string(9000, '\xff')) : Status();
  };
  const std::unique_ptr<App> server = StartAll({}, Handle(hostile));
  TextPeer peer(*server);
  const auto harmless = AllOf(Not(HasSubstr("\nevil")), Not(HasSubstr("<script>\"")), Not(HasSubstr("length: 0")));
  EXPECT_THAT(peer.Ask(Post("ok")), AllOf(Answers(200, "trpc-trans-info"), harmless));
  EXPECT_THAT(peer.Ask(Post("fail")), AllOf(Answers(404, "trpc-error-msg: x%0D%0Aevil"), harmless));
  EXPECT_THAT(peer.Ask(Post("long")), Answers(500, "the headers are over"));
  for (const char* query :
       {"header=a&value=%0D%0Aevil:1", "header=a%0D%0Aevil&value=1", "header=content-type&value=%0Aevil:1"}) {
    EXPECT_THAT(peer.Ask(Head(fmt::format("GET /users/1?{}", query))), AllOf(Answers(500), harmless));
  }
  EXPECT_THAT(peer.Ask(Head("GET /users/1?header=Content-Length&value=0")), AllOf(Answers(200), harmless));
  EXPECT_THAT(peer.Ask(Head("GET /download/1?a=%0D%0Aevil:1")), AllOf(Answers(500), harmless));
}

TEST_P(HttpServerTest, ServerStreamsAreEventsThatEndWithTheirStatus) {
  const std::unique_ptr<App> server = StartAll();
  TextPeer peer(*server);
  const auto spell = [&](std::string_view word) {
    peer.Say(Request(fmt::format("POST {}", kSpell), Json(word)));
    return peer.Until(kLastChunk);
  };
  EXPECT_THAT(spell("ab"), AllOf(Answers(200, "text/event-stream"), HasSubstr("data: " + Json("a") + "\n\n"),
                                 HasSubstr("data: " + Json("b") + "\n\n"), HasSubstr("event: end\n\n")));
  EXPECT_THAT(spell("a!"), Answers(200, R"(event: error
data: {"code":"ABORTED","message":"no\n\ndata: more")"));
  EXPECT_THAT(peer.Ask(Request(fmt::format("POST {}", kSpell), Json("!"))), Answers(409, "ABORTED"));
  peer.Say(Request(fmt::format("POST {}", kRepeat), Json("once"), "Accept: text/event-stream\r\n"));
  EXPECT_THAT(peer.Until(kLastChunk), Answers(200, Json("once")));

  speller_->ended.Reset();
  EXPECT_THAT(peer.Ask(Request(fmt::format("POST {}", kSpell), Json("*"))), Answers(200));
  peer.Close();
  EXPECT_TRUE(speller_->ended.WaitFor(kPatience));
}

TEST_P(HttpServerTest, UploadWaitsForItsHandlerAndFailsIfCutShort) {
  const std::unique_ptr<App> server = StartAll({.max_packet_size = 100'000});
  streamed_.may_read.Reset();
  TextPeer peer(*server);
  peer.Say(Head("PUT /upload", fmt::format("Content-Length: {}\r\n", 2 * kFlood)));
  const std::string piece(size_t{1} << 20, 'u');
  size_t sent = piece.size();
  while (sent < kFlood && peer.Say(piece, 50ms)) sent += piece.size();
  EXPECT_LT(sent, kFlood);
  streamed_.may_read.Set();
  ASSERT_TRUE(peer.Flush());
  ASSERT_TRUE(Eventually([&] { return streamed_.bytes == sent; }));
  peer.EndOutput();
  EXPECT_THAT(peer.Rest(), Answers(400));
  ASSERT_TRUE(streamed_.ended.WaitFor(kPatience));
  EXPECT_EQ(streamed_.status.code(), StatusCode::kCancelled);
}

TEST_P(HttpServerTest, DownloadThatIsNotReadStopsItsHandler) {
  const std::unique_ptr<App> server = StartAll({.idle_time = 50ms});
  std::optional<TextPeer> peer;
  ASSERT_THAT(AskBeforeIdle(*server, Head(fmt::format("GET /download/{}", 2 * kFlood)), peer), Answers(200));
  ASSERT_TRUE(streamed_.ended.WaitFor(kPatience));
  EXPECT_EQ(streamed_.status.code(), StatusCode::kDeadlineExceeded);
  EXPECT_LT(streamed_.bytes, kFlood);
  EXPECT_FALSE(peer->Rest().ends_with(kLastChunk));
}

TEST_P(HttpServerTest, StoppingFinishesTheRequestInFlightAndSaysClose) {
  Event held;
  Event released;
  const std::unique_ptr<App> server = StartAll({}, EchoOrHold([&](ServerContext&) {
                                                 held.Set();
                                                 released.Wait();
                                               }));
  TextPeer idle(*server);
  EXPECT_THAT(idle.Ask(Post("first")), Answers(200));
  TextPeer busy(*server);
  busy.Say(Post("hold"));
  held.Wait();
  const std::jthread stopper([&] { EXPECT_TRUE(IsOk(server->Stop())); });
  EXPECT_EQ(idle.Rest(), "");
  released.Set();
  EXPECT_THAT(busy.Rest(), Answers(200, "connection: close"));
}

}  // namespace
}  // namespace trpc::test
