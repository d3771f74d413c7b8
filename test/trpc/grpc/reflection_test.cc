#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>

#include "test/support/rpc.h"
#include "trpc/internal/standard/protos.h"
#include "trpc/raw_service.h"
#include "trpc/reflection_client.h"

namespace trpc::test {
namespace {

TEST(ReflectionClientTest, AnInvalidFileIsExplainedInTheStatusAndNotOnStandardError) {
  auto service = std::make_shared<RawService>("reflection");
  service->OnStream(fmt::format("/{}/{}", internal::kReflectionServices[0], internal::kReflectionMethod),
                    CallShape::kBidiStream, [](ServerContext& /*context*/, ServerStream<Buffer, Buffer>& stream) {
                      // The file "f", with a message whose name is the escape character.
                      stream.Write(Buffer("\x22\x0a\x0a\x08\x0a\x01\x66\x22\x03\x0a\x01\x1b"));
                      return Status();
                    });
  const std::unique_ptr<App> app = StartApp(MakeConfig(ModelKind::kMerge), service);
  ReflectionClient client(*app->OpenStub({.target = app->address()->ToString(), .protocol = "grpc"}));

  testing::internal::CaptureStderr();
  const Status status = client.FindService("a.B").status();
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::Not(testing::HasSubstr("\x1b")));
  EXPECT_THAT(status.message(), testing::HasSubstr("gave f, which is not valid: "));
  EXPECT_THAT(status.message(), testing::HasSubstr("\\x1b"));
}

}  // namespace
}  // namespace trpc::test
