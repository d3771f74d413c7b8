#include "trpc/generator/stubs.h"

#include <absl/strings/str_replace.h>
#include <google/protobuf/compiler/code_generator.h>
#include <google/protobuf/compiler/cpp/names.h>

#include <map>
#include <string_view>

#include "trpc/generator/comments.h"
#include "trpc/generator/names.h"

namespace trpc::generator {
namespace {

using google::protobuf::FileDescriptor;
using google::protobuf::MethodDescriptor;
using google::protobuf::ServiceDescriptor;

// In these patterns, $name$ is a variable. What stands between ${ and $} is repeated for each method.

constexpr std::string_view kHeaderStart = R"(
#pragma once

#include <string_view>
#include <utility>

#include "$stem$.pb.h"  // IWYU pragma: export
#include "trpc/service.h"
#include "trpc/stub.h"
)";

constexpr std::string_view kDeclarations = R"(
$service_comment$struct $Service$ {
  static constexpr ::std::string_view kName = "$full_name$";
$left_out$
  // Handlers that may wait before they return. One that is not overridden answers UNIMPLEMENTED.
  class Service : public ::trpc::Service {
   public:
    Service();
${
$comment$    virtual ::trpc::Status $Method$(
        ::trpc::ServerContext& context, const $Request$& request,
        $Reply$& reply);
$}  };

  // Handlers that return a future, and may be coroutines. Their arguments live until it completes.
  class AsyncService : public ::trpc::Service {
   public:
    AsyncService();
${
$comment$    virtual ::trpc::Future<::trpc::Status> $Method$(
        ::trpc::ServerContext& context, const $Request$& request,
        $Reply$& reply);
$}  };

  // Calls that return a future.
  class AsyncClient {
   public:
    explicit AsyncClient(::trpc::Stub stub) : stub_(::std::move(stub)) {}
${
$comment$    ::trpc::Future<::trpc::Result<$Reply$>> $Method$(
        const $Request$& request, const ::trpc::CallOptions& options = {}) const;
$}
   private:
    ::trpc::Stub stub_;
  };

  // Calls that expect no reply.
  class OneWayClient {
   public:
    explicit OneWayClient(::trpc::Stub stub) : stub_(::std::move(stub)) {}
${
$comment$    ::trpc::Status $Method$(
        const $Request$& request, const ::trpc::CallOptions& options = {}) const;
$}
   private:
    ::trpc::Stub stub_;
  };

  // Calls that wait for the reply. A cheap, copyable, thread-safe handle.
  class Client {
   public:
    explicit Client(::trpc::Stub stub) : async_client_(stub), one_way_client_(stub), stub_(::std::move(stub)) {}
${
$comment$    ::trpc::Result<$Reply$> $Method$(
        const $Request$& request, const ::trpc::CallOptions& options = {}) const;
$}
    const AsyncClient& async() const { return async_client_; }
    const OneWayClient& one_way() const { return one_way_client_; }

   private:
    AsyncClient async_client_;
    OneWayClient one_way_client_;
    ::trpc::Stub stub_;
  };
};
)";

constexpr std::string_view kSourceStart = R"(
#include "$stem$.trpc.pb.h"
)";

constexpr std::string_view kDefinitions = R"(
$Service$::Service::Service()
    : ::trpc::Service("$full_name$", {${
          ::trpc::Method::Of<&Service::$Method$>("$path$"),$}
      }) {}

$Service$::AsyncService::AsyncService()
    : ::trpc::Service("$full_name$", {${
          ::trpc::Method::Of<&AsyncService::$Method$>("$path$"),$}
      }) {}
${
::trpc::Status $Service$::Service::$Method$(
    ::trpc::ServerContext& context, const $Request$&, $Reply$&) {
  return ::trpc::Unimplemented(context);
}

::trpc::Future<::trpc::Status> $Service$::AsyncService::$Method$(
    ::trpc::ServerContext& context, const $Request$&, $Reply$&) {
  return ::trpc::MakeReadyFuture(::trpc::Unimplemented(context));
}

::trpc::Result<$Reply$> $Service$::Client::$Method$(
    const $Request$& request, const ::trpc::CallOptions& options) const {
  return stub_.Call<$Reply$>("$path$", request, options);
}

::trpc::Future<::trpc::Result<$Reply$>> $Service$::AsyncClient::$Method$(
    const $Request$& request, const ::trpc::CallOptions& options) const {
  return stub_.CallAsync<$Reply$>("$path$", request, options);
}

::trpc::Status $Service$::OneWayClient::$Method$(
    const $Request$& request, const ::trpc::CallOptions& options) const {
  return stub_.Send("$path$", request, options);
}
$})";

using Variables = std::map<std::string, std::string>;

// In one pass, so a value is never taken for a pattern.
std::string Fill(std::string_view pattern, const Variables& variables) {
  return absl::StrReplaceAll(std::string(pattern), variables);
}

template <typename Descriptor>
std::string CommentOn(const Descriptor& descriptor, std::string_view indent) {
  google::protobuf::SourceLocation location;
  if (!descriptor.GetSourceLocation(&location)) return {};
  return Comment(location.leading_comments, indent) + Comment(location.trailing_comments, indent);
}

bool IsUnary(const MethodDescriptor& method) { return !method.client_streaming() && !method.server_streaming(); }

Variables VariablesOf(const ServiceDescriptor& service) {
  std::string left_out;
  for (int i = 0; i < service.method_count(); ++i) {
    const MethodDescriptor& method = *service.method(i);
    if (IsUnary(method)) continue;
    left_out += "  // " + std::string(method.name()) + " is left out: streaming methods are not supported.\n";
  }
  return {{"$Service$", ServiceName(service)},
          {"$full_name$", std::string(service.full_name())},
          {"$service_comment$", CommentOn(service, "")},
          {"$left_out$", left_out}};
}

Variables VariablesOf(const MethodDescriptor& method) {
  using google::protobuf::compiler::cpp::QualifiedClassName;
  const ServiceDescriptor& service = *method.service();
  return {{"$Service$", ServiceName(service)},
          {"$Method$", MethodName(method)},
          {"$Request$", QualifiedClassName(method.input_type())},
          {"$Reply$", QualifiedClassName(method.output_type())},
          {"$path$", '/' + std::string(service.full_name()) + '/' + std::string(method.name())},
          {"$comment$", CommentOn(method, "    ")}};
}

// Removes and returns what comes before `mark`, or everything. Drops the mark.
std::string_view TakeUntil(std::string_view& text, std::string_view mark) {
  const std::string_view taken = text.substr(0, text.find(mark));
  text.remove_prefix(taken.size());
  if (!text.empty()) text.remove_prefix(mark.size());
  return taken;
}

std::string Expand(std::string_view pattern, const ServiceDescriptor& service) {
  const Variables variables = VariablesOf(service);
  std::string text;
  while (!pattern.empty()) {
    text += Fill(TakeUntil(pattern, "${"), variables);
    const std::string_view repeated = TakeUntil(pattern, "$}");
    for (int i = 0; i < service.method_count(); ++i) {
      if (IsUnary(*service.method(i))) text += Fill(repeated, VariablesOf(*service.method(i)));
    }
  }
  return text;
}

std::string FileText(const FileDescriptor& file, std::string_view start, std::string_view for_each_service) {
  const std::string space = NamespaceName(file);
  std::string text = Comment(" Generated by protoc-gen-trpc from " + std::string(file.name()) + ". Do not edit.");
  text += Fill(start, {{"$stem$", google::protobuf::compiler::StripProto(file.name())}});
  if (file.service_count() == 0) return text;

  if (!space.empty()) text += "\nnamespace " + space + " {\n";
  for (int i = 0; i < file.service_count(); ++i) text += Expand(for_each_service, *file.service(i));
  if (!space.empty()) text += "\n}  // namespace " + space + '\n';
  return text;
}

}  // namespace

std::string StubHeader(const FileDescriptor& file) { return FileText(file, kHeaderStart, kDeclarations); }
std::string StubSource(const FileDescriptor& file) { return FileText(file, kSourceStart, kDefinitions); }

}  // namespace trpc::generator
