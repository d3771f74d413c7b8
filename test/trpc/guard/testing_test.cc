#include <gtest/gtest-spi.h>

#include <optional>
#include <stdexcept>

#include "examples/filters/frontend.h"
#include "examples/filters/tenants.h"
#include "test/trpc/rpc/fixture.h"
#include "trpc/testing/mock_client.h"
#include "trpc/testing/test_server.h"

namespace trpc::test {
namespace {

using namespace std::chrono_literals;
using testing::_;
using testing::Field;
using testing::Property;
using testing::Return;

TEST(TestServerTest, ServesOnAFreePort) {
  const TestServer first(Echo());
  const TestServer second(Echo());
  EXPECT_NE(first.address().port(), second.address().port());
  EXPECT_EQ(Text(first.Connect<Greeter>().SayHello(Hello("a"))), "a");
  EXPECT_THROW(TestServer(nullptr), std::runtime_error);
}

TEST(TestServerTest, ItsClientKnowsTheProtoAsAnyOtherDoes) {
  const TestServer server(Echo());
  EXPECT_THROW(server.Connect<Greeter>({.idempotent_methods = {"SayHlelo"}}), std::runtime_error);
}

TEST(TestServerTest, KeepsAProductionConfigButNotItsAddresses) {
  const Result<Config> config = ParseConfig(R"(
server:
  filter: [bearer_token]
  service: [{name: Other, port: 1}, {name: Greeter, protocol: grpc, ip: 0.0.0.0, port: 2}]
plugins: {filter: {bearer_token: {token: a}}}
)",
                                            "a.yaml");
  const TestServer server(Echo(), *config);
  EXPECT_TRUE(server.address().ToString().starts_with("127.0.0.1:"));
  EXPECT_NE(server.address().port(), 2);
  EXPECT_TRUE(Is(server.Connect<Greeter>().SayHello({}).status(), StatusCode::kUnauthenticated));
  EXPECT_TRUE(server.Connect<Greeter>({.filters = {"bearer_token"}}).SayHello({}).ok());
}

TEST(MockClientTest, AnswersEveryFormOfCall) {
  MockClient<Greeter> greeter;
  HelloReply reply;
  reply.set_msg("b");
  EXPECT_CALL(greeter.Method(&Greeter::Client::SayHello), Call(Property(&HelloRequest::msg, "a"), _))
      .Times(3)
      .WillRepeatedly(Return(reply));
  EXPECT_CALL(greeter.Method(&Greeter::Client::SayHello), Call(_, Field(&CallOptions::timeout, Duration(5ms))))
      .WillOnce(Return(Status(StatusCode::kUnavailable, "down").WithNotRun()));

  const Greeter::Client client = greeter.client();
  EXPECT_EQ(Text(client.SayHello(Hello("a"))), "b");
  EXPECT_EQ(Text(client.async().SayHello(Hello("a")).Get()), "b");
  EXPECT_TRUE(IsOk(client.one_way().SayHello(Hello("a"))));
  EXPECT_TRUE(client.SayHello({}, {.timeout = 5ms}).status().not_run());
}

TEST(MockClientTest, UnexpectedCallFailsTheTest) {
  MockClient<Greeter> greeter;
  EXPECT_NONFATAL_FAILURE(std::ignore = greeter.client().SayHello({}), "Greeter/SayHello");
  greeter.Method(&Greeter::Client::SayHello);
  EXPECT_NONFATAL_FAILURE(std::ignore = greeter.client().SayHello({}), "Uninteresting");
}

TEST(MockClientTest, IsVerifiedWhenItEndsThoughAClientLivesOn) {
  std::optional<MockClient<Greeter>> greeter(std::in_place);
  const Greeter::Client client = greeter->client();
  EXPECT_CALL(greeter->Method(&Greeter::Client::SayHello), Call);
  EXPECT_NONFATAL_FAILURE(greeter.reset(), "never called");
  EXPECT_TRUE(Is(client.SayHello({}).status(), StatusCode::kUnavailable));
}

TEST(FrontendTest, AddsEmphasis) {
  trpc::MockClient<Greeter> backend;
  HelloReply greeting;
  greeting.set_msg("Hello");
  EXPECT_CALL(backend.Method(&Greeter::Client::SayHello), Call).WillOnce(Return(greeting));

  const trpc::TestServer server(std::make_shared<filters::Frontend>(backend.client()));
  EXPECT_EQ(server.Connect<Greeter>().SayHello({})->msg(), "Hello!");
}

TEST(FrontendTest, ChecksTokenAndTenantAndForwardsOnlyTheTenant) {
  MockClient<Greeter> backend;
  EXPECT_CALL(backend.Method(&Greeter::Client::SayHello), Call).WillOnce([](auto&, const CallOptions& options) {
    EXPECT_EQ(options.metadata.Find("tenant"), "acme");
    EXPECT_FALSE(options.metadata.Find("authorization"));
    return HelloReply();
  });
  const TestServer server(std::make_shared<filters::Frontend>(backend.client()),
                          *LoadConfig(TRPC_EXAMPLE_CONFIG, filters::Plugins()));
  const Greeter::Client client = server.Connect<Greeter>({.filters = {"bearer_token"}});
  EXPECT_EQ(Text(client.SayHello({}, {.metadata = {{"tenant", "acme"}}})), "!");
  EXPECT_TRUE(Is(client.SayHello({}, {.metadata = {{"tenant", "x"}}}).status(), StatusCode::kPermissionDenied));
}

}  // namespace
}  // namespace trpc::test
