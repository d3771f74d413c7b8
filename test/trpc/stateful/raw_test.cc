// Bodies and attachments that pass through a server unparsed and uncopied.

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "examples/proxy/proxy.h"
#include "helloworld.trpc.pb.h"
#include "test/support/tlv_peer.h"
#include "trpc/codec/wire_code.h"
#include "trpc/runtime/sync/event.h"
#include "trpc/tlv_service.h"

namespace trpc::test {
namespace {

using helloworld::Greeter;
using helloworld::HelloReply;
using helloworld::HelloRequest;

constexpr size_t kLarge = 300'000;

// Wraps a protocol, and counts the bytes that leave from the very memory into which some socket was read.
class CopySpy final : public Protocol {
 public:
  // Takes the place of the protocol `name` in `config`.
  static std::shared_ptr<CopySpy> Install(Config& config, const std::string& name) {
    auto spy = std::make_shared<CopySpy>(config.plugins.FindProtocol(name));
    config.plugins.AddProtocol(name, spy);
    return spy;
  }

  explicit CopySpy(std::shared_ptr<const Protocol> real) : real_(std::move(real)) {}

  std::unique_ptr<Codec> NewServerCodec(const CodecOptions& options) const override {
    return std::make_unique<Spy>(*this, real_->NewServerCodec(options));
  }
  std::unique_ptr<Codec> NewClientCodec(const CodecOptions& options) const override {
    return std::make_unique<Spy>(*this, real_->NewClientCodec(options));
  }
  bool exchanges_messages() const override { return real_->exchanges_messages(); }

  size_t uncopied() const {
    const std::lock_guard lock(mutex_);
    return uncopied_;
  }

 private:
  class Spy final : public Codec {
   public:
    Spy(const CopySpy& owner, std::unique_ptr<Codec> real) : owner_(owner), real_(std::move(real)) {}

    Result<bool> Decode(Buffer& input, Frame& frame) override {
      const std::lock_guard lock(owner_.mutex_);
      owner_.read_.Link(input);
      return real_->Decode(input, frame);
    }

    Status Encode(Frame& frame, Buffer& output) override {
      Buffer written;
      Status status = real_->Encode(frame, written);
      const std::lock_guard lock(owner_.mutex_);
      for (const Buffer::Slice& slice : written.slices()) {
        const auto holds = [&slice](const Buffer::Slice& read) {
          return std::less_equal()(read.data(), slice.data()) && std::less()(slice.data(), read.data() + read.size());
        };
        if (std::ranges::any_of(owner_.read_.slices(), holds)) owner_.uncopied_ += slice.size();
      }
      output.Link(std::move(written));
      return status;
    }

   private:
    const CopySpy& owner_;
    const std::unique_ptr<Codec> real_;
  };

  const std::shared_ptr<const Protocol> real_;
  mutable std::mutex mutex_;
  mutable Buffer read_;  // Kept, so that no address is used twice.
  mutable size_t uncopied_ = 0;
};

// Echoes the message, the metadata and the attachment.
class Backend final : public Greeter::Service {
 public:
  Status SayHello(ServerContext& context, const HelloRequest& request, HelloReply& reply) override {
    reply.set_msg(request.msg());
    context.reply_metadata() = context.metadata();
    context.reply_attachment() = context.attachment();
    if (context.one_way()) got_one_way.Set();
    if (request.msg() == "fail") return Status::Application(42, "as asked");
    if (request.msg() == "deadline" && context.deadline() > After(kPatience / 2))
      return {StatusCode::kInternal, "late"};
    return {};
  }

  Event got_one_way;
};

HelloRequest Saying(const std::string& text) {
  HelloRequest request;
  request.set_msg(text);
  return request;
}

class RawTest : public EveryModel {};
TRPC_ON_EVERY_MODEL(RawTest);

TEST_P(RawTest, AttachmentReachesTheHandlerAndTheReplyUncopied) {
  Config config = MakeConfig(GetParam(), {.protocol = "trpc"});
  const auto spy = CopySpy::Install(config, "trpc");
  const auto server = StartApp(config, std::make_shared<Backend>());
  const auto caller = *App::Create(MakeConfig(GetParam()));
  const std::string attachment(kLarge, 'a');
  ReplyExtras extras;
  const auto client = ConnectTo<Greeter>(*caller, *server->address());
  ASSERT_TRUE(client.SayHello({}, {.attachment = Buffer(attachment), .reply_extras = &extras}).ok());
  EXPECT_TRUE(extras.attachment == attachment);
  EXPECT_EQ(spy->uncopied(), kLarge);
}

TEST_P(RawTest, BroadcastSharesThePayloadThatWasRead) {
  Config config = MakeConfig(GetParam(), {.protocol = "tlv"});
  const auto spy = CopySpy::Install(config, "tlv");
  const auto service = std::make_shared<TlvService>("test");
  service->On(1, [](ServerContext& context, const Buffer& payload) {
    BroadcastTlv(std::vector(3, context.connection()), 1, payload);
    return Status();
  });
  const auto server = StartApp(config, service);
  RawPeer peer(*server->address(), TlvProtocol());
  peer.Send("1", std::string(kLarge, 'p'));
  for (int i = 0; i < 3; ++i) ASSERT_TRUE(peer.Receive());
  EXPECT_EQ(spy->uncopied(), 3 * kLarge);
}

TEST_P(RawTest, NamedHandlerComesBeforeOnAnyAndKeysSeeTheBody) {
  const auto service = std::make_shared<RawService>("raw");
  for (const char* method : {"/a.B/Named", ""}) {
    service->On(method, [method](auto&, auto&, Buffer& reply) {
      reply.Append(method);
      return Status();
    });
  }
  const auto key = [](const KeyedCall& call) {
    EXPECT_TRUE(call.As<HelloRequest>() == nullptr && *call.body == "\xff not a message");
    return call.body->size();
  };
  const auto server = StartApp(MakeConfig(GetParam()), service, {.key = key});
  const Stub stub = *server->OpenStub({.target = server->address()->ToString(), .timeout = kPatience});
  EXPECT_EQ(stub.CallRaw("/a.B/Named", Buffer("\xff not a message"))->ToString(), "/a.B/Named");
  EXPECT_EQ(stub.CallRaw("/a.B/Other", Buffer("\xff not a message"))->ToString(), "");
}

class ProxyTest : public EveryModel {
 protected:
  std::unique_ptr<App> StartProxy() {
    std::unique_ptr<App> app = *App::Create(config_);
    const Stub stub = *app->OpenStub({.target = backend_->address()->ToString(), .timeout = kPatience});
    EXPECT_TRUE(app->Serve(proxy::NewProxy(stub)).ok() && app->Start().ok());
    return app;
  }

  const std::shared_ptr<Backend> service_ = std::make_shared<Backend>();
  const std::unique_ptr<App> backend_ = StartApp(MakeConfig(GetParam()), service_);
  Config config_ = MakeConfig(GetParam(), {.protocol = "trpc"});
  const std::shared_ptr<CopySpy> spy_ = CopySpy::Install(config_, "trpc");
  const std::unique_ptr<App> proxy_ = StartProxy();
  const std::unique_ptr<App> caller_ = *App::Create(MakeConfig(GetParam()));
  const Greeter::Client client_ = ConnectTo<Greeter>(*caller_, *proxy_->address());
};
TRPC_ON_EVERY_MODEL(ProxyTest);

TEST_P(ProxyTest, PassesEveryFormatWithItsMetadataAndAttachment) {
  for (const ContentType type : {ContentType::kProtobuf, ContentType::kJson}) {
    for (const Compression compression :
         {Compression::kNone, Compression::kGzip, Compression::kSnappy, Compression::kLz4Frame}) {
      ReplyExtras extras;
      const Result<HelloReply> reply = client_.SayHello(Saying("hello"), {.metadata = {{"authorization", "token"}},
                                                                          .attachment = Buffer("beside"),
                                                                          .content_type = type,
                                                                          .compression = compression,
                                                                          .reply_extras = &extras});
      ASSERT_TRUE(reply.ok()) << reply.status();
      EXPECT_EQ(reply->msg(), "hello");
      EXPECT_EQ(extras.metadata.Find("authorization"), "token");
      EXPECT_EQ(extras.attachment.ToString(), "beside");
    }
  }
}

TEST_P(ProxyTest, CopiesNeitherBodiesNorAttachments) {
  const HelloRequest request = Saying(std::string(kLarge, 'm'));
  ASSERT_TRUE(client_.SayHello(request, {.attachment = Buffer(std::string(kLarge, 'a'))}).ok());
  EXPECT_EQ(spy_->uncopied(), 2 * (request.ByteSizeLong() + kLarge));
}

TEST_P(ProxyTest, PassesErrorsWithTheirMetadata) {
  ReplyExtras extras;
  const Status failed = client_.SayHello(Saying("fail"), {.metadata = {{"k", "v"}}, .reply_extras = &extras}).status();
  EXPECT_EQ(failed.app_code(), 42);
  EXPECT_TRUE(failed.message().ends_with("as asked")) << failed;
  EXPECT_EQ(extras.metadata.Find("k"), "v");

  const Stub stub = *caller_->OpenStub({.target = proxy_->address()->ToString(), .timeout = kPatience});
  EXPECT_EQ(stub.CallRaw("/trpc.test.helloworld.Greeter/Nope", {}).status().wire_code(), wire_code::kNoMethod);
}

TEST_P(ProxyTest, PassesDeadlinesAndOneWayCalls) {
  EXPECT_TRUE(client_.SayHello(Saying("deadline"), {.timeout = kPatience / 4}).ok());
  ASSERT_TRUE(client_.one_way().SayHello({}).ok());
  EXPECT_TRUE(service_->got_one_way.WaitFor(kPatience));
}

TEST_P(ProxyTest, HidesTheAddressOfALostBackend) {
  const std::string address = backend_->address()->ToString();
  ASSERT_TRUE(backend_->Stop().ok());
  const Status status = client_.SayHello({}).status();
  EXPECT_FALSE(status.ok() || status.not_run());
  EXPECT_EQ(status.message().find(address), std::string_view::npos) << status;
}

}  // namespace
}  // namespace trpc::test
