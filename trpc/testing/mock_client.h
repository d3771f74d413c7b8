#pragma once

// Needs GoogleMock, which only a test that includes this has to link. See docs/testing.md.

#include <gmock/gmock.h>
#include <google/protobuf/message.h>

#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "trpc/testing/internal/stand_in.h"

namespace trpc {

// Stands in for a generated client, with no server, socket or thread:
//
//   trpc::MockClient<Greeter> greeter;
//   EXPECT_CALL(greeter.Method(&Greeter::Client::SayHello), Call).WillOnce(Return(reply));
//   Frontend frontend(greeter.client());
template <typename Generated>
class MockClient {
 public:
  using Client = Generated::Client;
  template <typename Request, typename Reply>
  using Function = ::testing::MockFunction<Result<Reply>(const Request&, const CallOptions&)>;

  MockClient() = default;
  MockClient(const MockClient&) = delete;
  MockClient& operator=(const MockClient&) = delete;
  // Verifies the expectations. Copies of client() fail their calls from then on.
  ~MockClient() { stand_in_->Retire(); }

  // Its blocking, future and one-way calls of a method all reach that method's mock, before they return. A call of a
  // method that has no mock fails the test.
  Client client() const { return Client(Stub(stand_in_)); }

  // The mock of a unary method, for EXPECT_CALL and ON_CALL.
  template <typename Request, typename Reply>
  Function<Request, Reply>& Method(Result<Reply> (Client::*method)(const Request&, const CallOptions&) const) {
    const std::string path =
        internal::StandIn::PathCalledBy([method](const Stub& stub) { std::ignore = (Client(stub).*method)({}, {}); });
    return static_cast<Mock<Request, Reply>&>(
               stand_in_->FindOrAdd(path, [&path] { return std::make_shared<Mock<Request, Reply>>(path); }))
        .function;
  }

 private:
  template <typename Request, typename Reply>
  struct Mock final : internal::StandIn::Method {
    explicit Mock(const std::string& path) {
      ON_CALL(function, Call).WillByDefault([path](const Request& /*request*/, const CallOptions& /*options*/) {
        return Status(StatusCode::kUnimplemented, path + ": the mock was given no action");
      });
    }

    Status Answer(const google::protobuf::Message& request, google::protobuf::Message* reply,
                  const CallOptions& options) override {
      Result<Reply> result = function.Call(static_cast<const Request&>(request), options);
      if (result.ok() && reply != nullptr) static_cast<Reply&>(*reply) = std::move(*result);
      return result.status();
    }

    ::testing::StrictMock<Function<Request, Reply>> function;
  };

  std::shared_ptr<internal::StandIn> stand_in_ = std::make_shared<internal::StandIn>(
      [](std::string_view path) { ADD_FAILURE() << path << " was called, and has no mock"; });
};

}  // namespace trpc
