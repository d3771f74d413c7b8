// Our clients, against our server on each of its protocols and against a server that writes HTTP by hand.

#include <chrono>
#include <string>
#include <tuple>
#include <vector>

#include "test/support/certificates.h"
#include "test/trpc/http/fixture.h"
#include "trpc/http_client.h"
#include "trpc/runtime/sync/latch.h"

namespace trpc::test {
namespace {

using namespace std::chrono_literals;

class HttpClientTest : public HttpTest {
 protected:
  Stub Open(const Address& address, ClientConfig config = {.protocol = "http"}) const {
    config.target = address.ToString();
    config.timeout = kPatience;
    return *caller_->OpenStub(std::move(config));
  }

  // The replies, then the status.
  static std::string Spell(const Stub& stub, std::string word, const CallOptions& options = {}) {
    const ClientReader<HelloReply> replies = stub.OpenReader<HelloReply>(kSpell, Hello(std::move(word)), options);
    std::string text;
    for (HelloReply reply; replies.Read(reply);) text += reply.msg();
    return fmt::format("{} {} {}", text, StatusCodeName(replies.status().code()),
                       replies.trailers().Find("stop").value_or(""));
  }

  static Result<size_t> BodySize(const Result<HttpClientStream>& stream) {
    size_t size = 0;
    for (Buffer piece; stream->Read(piece);) size += piece.size();
    return stream->status().ok() ? Result<size_t>(size) : stream->status();
  }

  const std::unique_ptr<App> caller_ = NewApp();
};
TRPC_ON_EVERY_MODEL(HttpClientTest);

TEST_P(HttpClientTest, AutoServesEachProtocolOnOnePortWithAndWithoutTls) {
  const Authority authority;
  for (const bool secure : {false, true}) {
    const std::unique_ptr<App> server = StartAll({.ssl = secure ? authority.ServerOptions() : TlsOptions()});
    for (const char* protocol : {"trpc", "grpc", "http", "trpc_over_http"}) {
      SCOPED_TRACE(protocol);
      const Stub stub =
          Open(*server->address(), {.protocol = protocol, .ssl = secure ? authority.ClientOptions() : TlsOptions()});
      EXPECT_EQ(Text(Greeter::Client(stub).SayHello(Hello("hi"))), "hi");
      EXPECT_THAT(Spell(stub, "abc"), StartsWith("abc OK"));
    }
  }
}

TEST_P(HttpClientTest, AutoIsTheDefaultAndWaitsForTheBytesThatTellProtocolsApart) {
  const std::unique_ptr<App> server = StartApp(MakeConfig(GetParam()), Echo());
  TextPeer peer(*server);
  peer.Say("P");
  EXPECT_FALSE(peer.Receive(10ms));
  EXPECT_THAT(peer.Ask(Post("hi").substr(1)), Answers(200, Json("hi")));
  EXPECT_TRUE(Is(caller_->OpenStub({.target = server->address()->ToString(), .protocol = "auto"}).status(),
                 StatusCode::kInvalidArgument, "protocol"));
}

TEST_P(HttpClientTest, RouteCannotBeCalledOverAnotherProtocol) {
  const std::unique_ptr<App> server = StartAll();
  const CallOptions forged{.metadata = {{":method", "GET"}, {":path", "/files/../secret"}}};
  EXPECT_TRUE(Is(Open(*server->address(), {}).CallRaw("GET /files/{path...}", {}, forged).status(),
                 StatusCode::kUnimplemented, "only over HTTP"));
}

TEST_P(HttpClientTest, CallsCarryFormatsMetadataDeadlinesAndStatuses) {
  const auto mirror = [](ServerContext& context, const HelloRequest& request, HelloReply& reply) {
    context.reply_metadata() = context.metadata();
    EXPECT_TRUE(context.deadline() < After(kPatience + 1s) || request.msg() == "dropped");
    if (request.msg() == "fail") return Status(StatusCode::kFailedPrecondition, "née\r\n100%").WithAppCode(-3);
    return EchoService().SayHello(context, request, reply);
  };
  const std::unique_ptr<App> server = StartAll({}, Handle(mirror));
  const Greeter::Client client(Open(*server->address()));
  const std::string large(70'000, 'x');
  for (const ContentType type : {ContentType::kProtobuf, ContentType::kJson}) {
    for (const Compression compression : {Compression::kNone, Compression::kGzip, Compression::kSnappy}) {
      EXPECT_TRUE(Text(client.SayHello(Hello(large), {.content_type = type, .compression = compression})) == large);
      EXPECT_EQ(Text(client.SayHello(Hello(""), {.content_type = type, .compression = compression})), "");
    }
  }
  const Metadata sent = {{"plain", "text"}, {"key-bin", std::string_view("\0\xff", 2)}, {"odd key", "a\r\nevil: 1"}};
  ReplyExtras extras;
  const Status failure = client.SayHello(Hello("fail"), {.metadata = sent, .reply_extras = &extras}).status();
  EXPECT_TRUE(Is(failure, StatusCode::kFailedPrecondition, "née\r\n100%"));
  EXPECT_EQ(failure.app_code(), -3);
  EXPECT_THAT(std::vector(extras.metadata.begin(), extras.metadata.end()),
              testing::UnorderedElementsAreArray(sent.begin(), sent.end()));
  EXPECT_TRUE(Is(client.SayHello(Hello("x"), {.attachment = Buffer("a")}).status(), StatusCode::kInvalidArgument));
  EXPECT_TRUE(Is(client.SayHello(Hello("sleep:50000"), {.timeout = 5ms}).status(), StatusCode::kDeadlineExceeded));
  EXPECT_EQ(Text(client.SayHello(Hello("own reply"))), "own reply");
  EXPECT_TRUE(IsOk(client.one_way().SayHello(Hello("dropped"))));
  EXPECT_EQ(Text(client.SayHello(Hello("own again"))), "own again");
}

TEST_P(HttpClientTest, CallsAtOnceDoNotWaitForEachOther) {
  constexpr int kCalls = 8;
  Latch arrived(kCalls);
  const std::unique_ptr<App> server = StartAll({}, EchoOrHold([&](ServerContext&) {
                                                 arrived.count_down();
                                                 EXPECT_TRUE(arrived.wait_for(kPatience));
                                               }));
  const Greeter::Client client(Open(*server->address()));
  std::vector<Future<Result<HelloReply>>> replies(kCalls);
  for (auto& reply : replies) reply = client.async().SayHello(Hello("hold"));
  for (auto& reply : replies) EXPECT_EQ(Text(std::move(reply).Get()), "hold");
}

TEST_P(HttpClientTest, ServerStreamsEndWithTheirStatusAndTrailers) {
  const std::unique_ptr<App> server = StartAll({.stream_max_window_size = 1000});
  const Stub stub = Open(*server->address(), {.protocol = "http", .stream_max_window_size = 1000});
  const std::string word(2000, 'w');
  for (const ContentType type : {ContentType::kProtobuf, ContentType::kJson}) {
    EXPECT_EQ(Spell(stub, word + ".", {.content_type = type}), word + ". OK full");
    EXPECT_EQ(Spell(stub, "a\n!", {.content_type = type}), "a\n ABORTED ");
    EXPECT_EQ(Spell(stub, "!", {.content_type = type}), " ABORTED ");
    EXPECT_EQ(Spell(stub, "", {.content_type = type}), " OK ");
  }
  EXPECT_TRUE(Is(stub.Open(kRepeat, CallShape::kBidiStream).Finish(), StatusCode::kUnimplemented, "gRPC"));

  speller_->ended.Reset();
  HelloReply first;
  EXPECT_TRUE(stub.OpenReader<HelloReply>(kSpell, Hello("*")).Read(first));
  EXPECT_TRUE(speller_->ended.WaitFor(kPatience));
  EXPECT_EQ(Spell(stub, "on"), "on OK ");
}

TEST_P(HttpClientTest, PlainRequestsEscapeWhatTheyAreGiven) {
  const std::unique_ptr<App> server = StartAll();
  const HttpClient client =
      *HttpClient::Connect(*caller_, {.target = server->address()->ToString(), .timeout = kPatience});
  const Result<HttpResponse> response = client.Send({.verb = "PUT",
                                                     .path = "/users/{id}",
                                                     .parameters = {{"id", "a/b c?"}},
                                                     .query = {{"header", "Location"}, {"value", "/x&y"}},
                                                     .headers = {{"X-Status", "302"}},
                                                     .body = Buffer("body")});
  ASSERT_TRUE(IsOk(response.status()));
  EXPECT_EQ(response->status, 302);
  EXPECT_EQ(response->headers.Find("location"), "/x&y");
  EXPECT_EQ(response->body.ToString(), "PUT /users/{id}|id=a/b c?|header=Location|value=/x&y|body");
  EXPECT_EQ(client.Send({.verb = "HEAD", .path = "/users/1"})->headers.Find("content-length"), "21");
  EXPECT_EQ(client.Get("/missing")->status, 404);
  for (const HttpRequest& request :
       {HttpRequest{.path = "/ HTTP/1.1\r\nevil: 1"}, HttpRequest{.verb = "GET /evil"},
        HttpRequest{.headers = {{"a", "\r\nevil: 1"}}}, HttpRequest{.headers = {{"host", "\r\nevil: 1"}}},
        HttpRequest{.path = "/users/{id}", .parameters = {{"id", ".."}}}}) {
    EXPECT_TRUE(Is(client.Send(request).status(), StatusCode::kInvalidArgument));
  }
}

TEST_P(HttpClientTest, StreamedBodiesPassMaxPacketSizeAndShowWhenTheyAreCutShort) {
  const std::unique_ptr<App> server = StartAll({.max_packet_size = 100'000});
  const HttpClient client(Open(*server->address(), {.protocol = "http", .max_packet_size = 100'000}));
  const Buffer piece(std::string(50'000, 'u'));
  for (const Metadata& headers : {Metadata(), Metadata{{"content-length", "3000000"}}}) {
    streamed_.bytes = 0;
    const Result<HttpClientStream> upload = client.Open({.verb = "PUT", .path = "/upload", .headers = headers});
    for (int count = 0; count < 60; ++count) ASSERT_TRUE(upload->Write(piece));
    EXPECT_EQ(upload->Response()->status, 200);
    EXPECT_TRUE(IsOk(BodySize(upload).status()));
    EXPECT_EQ(streamed_.bytes, 3'000'000);
    streamed_.ended.Reset();
    EXPECT_EQ(*BodySize(client.Open({.path = "/download/3000000", .query = headers})), 3'000'000);
    ASSERT_TRUE(streamed_.ended.WaitFor(kPatience));
  }
  for (const char* path : {"/download/10?x-fail", "/download/10?content-length=11"}) {
    EXPECT_FALSE(BodySize(client.Open({.path = path})).ok()) << path;
  }
  EXPECT_TRUE(Is(client.Get("/download/100001").status(), StatusCode::kResourceExhausted, "max_packet_size"));
  const Result<HttpClientStream> refused = client.Open({.verb = "PUT", .path = "/upload?refuse"});
  for (int count = 0; count < 10'000 && refused->Write(piece);) ++count;
  EXPECT_EQ(refused->Response()->status, 403);
}

TEST_P(HttpClientTest, ResponsesOfOtherServersAreUnderstoodOrRefused) {
  const std::string ok = "HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n";
  const std::vector<std::tuple<std::string, StatusCode, std::string>> cases = {
      {"HTTP/1.1 103 Early Hints\r\n\r\n" + ok + "Content-Length: 2\r\n\r\n{}", StatusCode::kOk, ""},
      {ok + "Transfer-Encoding: chunked\r\n\r\n1\r\n{\r\n1\r\n}\r\n0\r\n\r\n", StatusCode::kOk, ""},
      {"HTTP/1.0 200 OK\r\nContent-Type: application/json\r\n\r\n{}", StatusCode::kOk, ""},
      {ok + "trpc-func-ret: 5\r\ntrpc-error-msg: theirs\r\nContent-Length: 0\r\n\r\n", StatusCode::kUnknown, "theirs"},
      {"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 4\r\n\r\ndown", StatusCode::kUnavailable, "502: down"},
      {"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 0\r\n\r\n", StatusCode::kInternal, "text/html"},
      {ok + "Content-Length: 9\r\n\r\n{}", StatusCode::kUnavailable, "closed"},
      {ok + "Content-Length: 2\r\nContent-Length: 3\r\n\r\n{}", StatusCode::kInternal, "not valid HTTP"},
      {ok + "Content-Length: 10000001\r\n\r\n", StatusCode::kResourceExhausted, "max_packet_size"},
      {ok + "A: " + std::string(70'000, 'a'), StatusCode::kResourceExhausted, "headers are over"}};
  for (const auto& [response, code, text] : cases) {
    RawServer server;
    server.Listen();
    const Greeter::Client client(Open(server.address()));
    auto reply = client.async().SayHello(Hello("hi"), {.content_type = ContentType::kJson});
    TextPeer peer(server);
    EXPECT_THAT(peer.Message(), AllOf(StartsWith(kPostHello + " HTTP/1.1\r\nhost: 127.0.0.1:"), EndsWith(Json("hi"))));
    peer.Say(response);
    peer.EndOutput();
    EXPECT_TRUE(Is(std::move(reply).Get().status(), code, text)) << response.substr(0, 200);
  }
}

}  // namespace
}  // namespace trpc::test
