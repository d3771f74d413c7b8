#pragma once

#include <fmt/core.h>

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "test/trpc/rpc/fixture.h"
#include "trpc/runtime/sync/latch.h"

namespace trpc::test {

using ByteStream = ServerStream<Buffer, Buffer>;

// A Greeter that also has one streaming method of each shape, on plain bytes.
class Shapes final : public EchoService {
 public:
  static constexpr std::string_view kCount = "/Shapes/Count";
  static constexpr std::string_view kSpell = "/Shapes/Spell";
  static constexpr std::string_view kEcho = "/Shapes/Echo";

  Shapes() {
    Add(kCount, CallShape::kClientStream, [](ByteStream& stream) {
      size_t total = 0;
      for (Buffer bytes; stream.Read(bytes);) total += bytes.size();
      stream.Write(Buffer(std::to_string(total)));
    });
    Add(kSpell, CallShape::kServerStream, [](ByteStream& stream) {
      Buffer word;
      for (std::ignore = stream.Read(word); !word.empty();) stream.Write(word.Take(1));
    });
    Add(kEcho, CallShape::kBidiStream, [](ByteStream& stream) {
      for (Buffer bytes; stream.Read(bytes);) stream.Write(bytes);
    });
  }

 private:
  void Add(std::string_view path, CallShape shape, std::function<void(ByteStream&)> body) {
    AddServiceMethod(Method::OfRawStream(std::string(path), shape,
                                         [body = std::move(body)](ServerContext& /*context*/, ByteStream& stream) {
                                           body(stream);
                                           return stream.status();
                                         }));
  }
};

// A server, and a client of it in another App. Declare it after whatever its handlers use.
struct GrpcPair {
  explicit GrpcPair(std::shared_ptr<Service> service, ServiceConfig entry = {}, ClientConfig config = {},
                    ModelKind kind = ModelKind::kMerge, std::string_view protocol = "grpc")
      : caller(*App::Create(MakeConfig(kind))) {
    entry.protocol = config.protocol = protocol;
    if (entry.dispatch == Dispatch::kAuto) entry.dispatch = Dispatch::kConcurrent;
    server = StartApp(MakeConfig(kind, std::move(entry)), std::move(service));
    config.target = address().ToString();
    config.timeout = kPatience;
    stub = *caller->OpenStub(std::move(config));
  }

  Address address() const { return *server->address(); }
  Greeter::Client client() const { return Greeter::Client(stub); }

  std::unique_ptr<App> server;
  std::unique_ptr<App> caller;
  Stub stub{std::shared_ptr<internal::Cluster>()};
};

// A service whose "hold" calls wait until they are cancelled.
struct Holder {
  std::shared_ptr<Service> service() {
    return EchoOrHold([this](ServerContext& context) {
      const std::stop_callback on_cancel(context.cancellation(), [this] { cancelled.count_down(); });
      started.count_down();
      std::ignore = cancelled.wait_for(kPatience);
    });
  }

  Latch started{1};
  Latch cancelled{1};
};

}  // namespace trpc::test
