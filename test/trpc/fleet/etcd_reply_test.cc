// Replies that no sound etcd gives.

#include <gtest/gtest.h>

#include <chrono>
#include <memory>
#include <string>

#include "test/support/rpc.h"
#include "trpc/naming/internal/etcd_api.h"
#include "trpc/raw_service.h"

namespace trpc::test {
namespace {

TEST(EtcdReply, TheLargestNumbersOverflowNothing) {
  const std::string largest = "\xff\xff\xff\xff\xff\xff\xff\xff\x7f";
  auto etcd = std::make_shared<RawService>("etcd");
  const auto answer = [](const std::string& bytes) {
    return [bytes](ServerContext& /*context*/, const Buffer& /*request*/, Buffer& reply) {
      reply.Append(bytes);
      return Status();
    };
  };
  etcd->On("/etcdserverpb.KV/Range", answer("\x0a\x0a\x18" + largest));
  etcd->On("/etcdserverpb.Lease/LeaseGrant", answer("\x10\x01\x18" + largest));
  const std::unique_ptr<App> app = StartApp(MakeConfig(ModelKind::kMerge), etcd);
  const internal::EtcdMember member(
      *app->OpenStub({.target = app->address()->ToString(), .protocol = "grpc", .timeout = kPatience}));

  EXPECT_EQ(member.List("a/", {}).status().code(), StatusCode::kOutOfRange);
  EXPECT_EQ(member.Grant(std::chrono::seconds(1), {})->ttl, std::chrono::hours(24));
}

}  // namespace
}  // namespace trpc::test
