// The stubs generated from protos/ compile, and calls go through them.

#include <gtest/gtest.h>

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "awkward.trpc.pb.h"
#include "trpc/app.h"
#include "v1/item.trpc.pb.h"
#include "v2/item.trpc.pb.h"

namespace trpc {
namespace {

namespace v1 = deep::ly::nested::v1;
namespace v2 = store::v2;

std::vector<std::string> PathsOf(const Service& service) {
  std::vector<std::string> paths;
  for (const Method& method : service.service_methods()) paths.push_back(method.path);
  return paths;
}

class StubsTest : public testing::Test {
 protected:
  template <typename Generated>
  Generated::Client Serve(std::shared_ptr<Service> service) {
    EXPECT_EQ(app_->Serve(std::move(service)).ToString(), Status().ToString());
    EXPECT_EQ(app_->Start().ToString(), Status().ToString());
    return *app_->Connect<Generated>({.target = app_->address()->ToString()});
  }

 private:
  std::unique_ptr<App> app_ = *App::Create();
};

// Each handler answers with its own C++ name and the method's name on the wire.
class Awkward final : public Client_::Service {
 public:
  // NOLINTBEGIN(readability-identifier-naming)
  Status delete__(ServerContext& context, const Word&, Word& reply) override { return Say("delete__", context, reply); }
  Status delete_(ServerContext& context, const Word&, Word& reply) override { return Say("delete_", context, reply); }
  Status async_(ServerContext& context, const Word&, Word& reply) override { return Say("async_", context, reply); }
  Status Service_(ServerContext& context, const Word&, Word& reply) override { return Say("Service_", context, reply); }
  // NOLINTEND(readability-identifier-naming)

 private:
  static Status Say(const std::string& name, const ServerContext& context, Word& reply) {
    reply.set_text(name + " " + std::string(context.method()));
    return {};
  }
};

TEST_F(StubsTest, AwkwardNamesAreUnchangedOnTheWire) {
  const std::vector<std::string> paths = {
      "/Client/delete",  "/Client/delete_",      "/Client/async", "/Client/Service", "/Client/Client",
      "/Client/one_way", "/Client/service_name", "/Client/errno", "/Client/kName",   "/Client/context"};
  EXPECT_EQ(Client_::kName, "Client");
  EXPECT_EQ(Client_::Service().service_name(), "Client");
  EXPECT_EQ(PathsOf(Client_::Service()), paths);
  EXPECT_EQ(PathsOf(Client_::AsyncService()), paths);
}

TEST_F(StubsTest, RenamedMethodsReachTheirOwnHandlers) {
  const Client_::Client client = Serve<Client_>(std::make_shared<Awkward>());
  EXPECT_EQ(client.delete__({})->text(), "delete__ /Client/delete");
  EXPECT_EQ(client.delete_({})->text(), "delete_ /Client/delete_");
  EXPECT_EQ(client.Service_({})->text(), "Service_ /Client/Service");
  EXPECT_EQ(client.async().async_({}).Get()->text(), "async_ /Client/async");
}

TEST_F(StubsTest, EmptyServiceCanBeServed) {
  const auto service = std::make_shared<Idle::Service>();
  EXPECT_TRUE(service->service_methods().empty());
  Serve<Idle>(service);
}

TEST_F(StubsTest, StreamingAndUnaryMethodsShareAService) {
  EXPECT_EQ(PathsOf(Mixed::Service()),
            (std::vector<std::string>{"/Mixed/Upgrade", "/Mixed/Watch", "/Mixed/Mixed", "/Mixed/Collect"}));
}

TEST_F(StubsTest, ImportedNestedAndWellKnownTypesRoundTrip) {
  struct Handlers final : Mixed::Service {
    Status Upgrade(ServerContext&, const v1::Item::Part& part, v2::Item& item) override {
      item.set_count(part.count() + 1);
      return {};
    }
    Status Mixed(ServerContext&, const google::protobuf::Empty&, google::protobuf::StringValue& reply) override {
      reply.set_value("well known");
      return {};
    }
  };
  const Mixed::Client client = Serve<Mixed>(std::make_shared<Handlers>());
  v1::Item::Part part;
  part.set_count(41);
  EXPECT_EQ(client.Upgrade(part)->count(), 42);
  EXPECT_EQ(client.Mixed({})->value(), "well known");
}

TEST_F(StubsTest, Proto2InADeepPackageRoundTripsBesideGenericServices) {
  struct Handlers final : v1::Store_::AsyncService {
    Future<Status> Wrap(ServerContext&, const v1::Item::Part& part, v1::Item& item) override {
      *item.mutable_part() = part;
      co_return Status();
    }
  };
  EXPECT_EQ(v1::Store_::kName, "deep.ly.nested.v1.Store");
  v1::Item::Part part;
  part.set_count(7);
  EXPECT_EQ(Serve<v1::Store_>(std::make_shared<Handlers>()).Wrap(part)->part().count(), 7);
}

TEST_F(StubsTest, Proto3OptionalKeepsItsPresence) {
  struct Handlers final : v2::Store::Service {
    Status Echo(ServerContext&, const v2::Item& request, v2::Item& reply) override {
      reply = request;
      return {};
    }
  };
  const v2::Store::Client client = Serve<v2::Store>(std::make_shared<Handlers>());
  v2::Item item;
  EXPECT_FALSE(client.Echo(item)->has_count());
  item.set_count(0);
  EXPECT_TRUE(client.Echo(item)->has_count());
}

TEST_F(StubsTest, OneWayCallReachesItsHandler) {
  struct Handlers final : v2::Store::Service {
    Status Echo(ServerContext&, const v2::Item& request, v2::Item&) override {
      count.SetValue(request.count());
      return {};
    }
    Promise<int> count;
  };
  const auto handlers = std::make_shared<Handlers>();
  Future<int> count = handlers->count.GetFuture();
  const v2::Store::Client client = Serve<v2::Store>(handlers);
  v2::Item item;
  item.set_count(3);
  ASSERT_TRUE(client.one_way().Echo(item).ok());
  EXPECT_EQ(std::move(count).Get(), 3);
}

TEST_F(StubsTest, HandlerThatIsNotOverriddenIsUnimplemented) {
  const Status status = Serve<v2::Store>(std::make_shared<v2::Store::Service>()).Unwritten({}).status();
  EXPECT_EQ(status.code(), StatusCode::kUnimplemented);
  EXPECT_TRUE(status.message().ends_with("/store.v2.Store/Unwritten is not implemented")) << status;
}

TEST_F(StubsTest, AsyncHandlerThatIsNotOverriddenIsUnimplemented) {
  const v2::Store::Client client = Serve<v2::Store>(std::make_shared<v2::Store::AsyncService>());
  EXPECT_EQ(client.async().Unwritten({}).Get().status().code(), StatusCode::kUnimplemented);
}

}  // namespace
}  // namespace trpc
