#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "trpc/runtime/future.h"
#include "trpc/runtime/status.h"
#include "trpc/server_context.h"
#include "trpc/stream.h"

namespace google::protobuf {
class Message;
}  // namespace google::protobuf

namespace trpc {

class Service;

// One method of a service, as the server calls it.
struct Method {
  template <typename Outcome>
  using Handler = Outcome (*)(Service&, ServerContext&, const google::protobuf::Message&, google::protobuf::Message&);

  // Takes and gives bodies as they are on the wire.
  using RawHandler = std::function<Status(ServerContext& context, const Buffer& request, Buffer& reply)>;

  // Reads and writes messages serialized, and not compressed.
  using RawStreamHandler = std::function<Status(ServerContext& context, ServerStream<Buffer, Buffer>& stream)>;

  // The method whose handler is the member function `kHandler`, which returns Status or Future<Status>. Its parameters
  // say which sides stream.
  template <auto kHandler>
  static Method Of(std::string path) {
    return Bind<kHandler>(std::move(path), kHandler);
  }
  static Method OfRawStream(std::string path, CallShape shape, RawStreamHandler handler);

  // The paths that stand for every unary method, and every stream, that has no handler of its own.
  static constexpr const char* kAnyCall = "";
  static constexpr const char* kAnyStream = "*";

  // Such as "/helloworld.Greeter/SayHello".
  std::string path;
  const google::protobuf::Message* request_prototype = nullptr;
  const google::protobuf::Message* reply_prototype = nullptr;
  std::variant<Handler<Status>, Handler<Future<Status>>, RawHandler> handler;
  CallShape shape = CallShape::kUnary;

 private:
  template <typename Outcome, typename Request, typename Reply>
  static Method Make(std::string path, CallShape shape, Handler<Outcome> call) {
    return {std::move(path), &Request::default_instance(), &Reply::default_instance(), call, shape};
  }

  template <auto kHandler, typename Outcome, typename Class, typename Request, typename Reply>
  static Method Bind(std::string path, Outcome (Class::* /*handler*/)(ServerContext&, const Request&, Reply&)) {
    return Make<Outcome, Request, Reply>(
        std::move(path), CallShape::kUnary,
        [](Service& service, ServerContext& context, const auto& request, auto& reply) {
          return (static_cast<Class&>(service).*kHandler)(context, static_cast<const Request&>(request),
                                                          static_cast<Reply&>(reply));
        });
  }
  template <auto kHandler, typename Outcome, typename Class, typename Request, typename Reply>
  static Method Bind(std::string path,
                     Outcome (Class::* /*handler*/)(ServerContext&, const Request&, ServerWriter<Reply>)) {
    return Make<Outcome, Request, Reply>(std::move(path), CallShape::kServerStream,
                                         [](Service& service, ServerContext& context, const auto& request, auto&) {
                                           return (static_cast<Class&>(service).*kHandler)(
                                               context, static_cast<const Request&>(request),
                                               ServerWriter<Reply>(context));
                                         });
  }
  template <auto kHandler, typename Outcome, typename Class, typename Request, typename Reply>
  static Method Bind(std::string path, Outcome (Class::* /*handler*/)(ServerContext&, ServerReader<Request>, Reply&)) {
    return Make<Outcome, Request, Reply>(std::move(path), CallShape::kClientStream,
                                         [](Service& service, ServerContext& context, const auto&, auto& reply) {
                                           return (static_cast<Class&>(service).*kHandler)(
                                               context, ServerReader<Request>(context), static_cast<Reply&>(reply));
                                         });
  }
  template <auto kHandler, typename Outcome, typename Class, typename Request, typename Reply>
  static Method Bind(std::string path, Outcome (Class::* /*handler*/)(ServerContext&, ServerStream<Request, Reply>)) {
    return Make<Outcome, Request, Reply>(
        std::move(path), CallShape::kBidiStream, [](Service& service, ServerContext& context, const auto&, auto&) {
          return (static_cast<Class&>(service).*kHandler)(context, ServerStream<Request, Reply>(context));
        });
  }
};

// What the paths of a service's methods name, which decides the protocols that can serve it.
enum class ServiceKind : uint8_t { kCalls, kHttpRoutes, kMessages };

// The base of generated services. Handlers of one object run on many threads at once.
class Service {
 public:
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  virtual ~Service() = default;

  // The proto's full name for it, such as "helloworld.Greeter".
  const std::string& service_name() const { return name_; }
  std::span<const Method> service_methods() const { return methods_; }
  virtual ServiceKind service_kind() const { return ServiceKind::kCalls; }

 protected:
  Service(std::string name, std::vector<Method> methods) : name_(std::move(name)), methods_(std::move(methods)) {}
  // Before the service is served.
  void AddServiceMethod(Method method) { methods_.push_back(std::move(method)); }

 private:
  std::string name_;
  std::vector<Method> methods_;
};

// What a handler that was not overridden returns.
Status Unimplemented(const ServerContext& context);

}  // namespace trpc
