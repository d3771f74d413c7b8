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

// In these patterns, $name$ is a variable. What stands between ${ and $} is repeated for each method, or after
// ${? for each unary one.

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

  // Handlers that may wait before they return. One that is not overridden answers UNIMPLEMENTED.
  class Service : public ::trpc::Service {
   public:
    Service();
${
$comment$    virtual ::trpc::Status $Method$(
        ::trpc::ServerContext& context, $handler_parameters$);
$}  };

  // Handlers that return a future, and may be coroutines. Their arguments live until it completes.
  class AsyncService : public ::trpc::Service {
   public:
    AsyncService();
${
$comment$    virtual ::trpc::Future<::trpc::Status> $Method$(
        ::trpc::ServerContext& context, $handler_parameters$);
$}  };

  // Calls that return a future.
  class AsyncClient {
   public:
    explicit AsyncClient(::trpc::Stub stub) : stub_(::std::move(stub)) {}
${
$comment$    $AsyncOutcome$ $Method$(
        $request_parameter$const ::trpc::CallOptions& options = {}) const;
$}
   private:
    ::trpc::Stub stub_;
  };

  // Calls that expect no reply.
  class OneWayClient {
   public:
    explicit OneWayClient(::trpc::Stub stub) : stub_(::std::move(stub)) {}
${?
$comment$    ::trpc::Status $Method$(
        $request_parameter$const ::trpc::CallOptions& options = {}) const;
$}
   private:
    ::trpc::Stub stub_;
  };

  // Calls that wait for the reply. A cheap, copyable, thread-safe handle.
  class Client {
   public:
    explicit Client(::trpc::Stub stub) : async_client_(stub), one_way_client_(stub), stub_(::std::move(stub)) {}
${
$comment$    $Outcome$ $Method$(
        $request_parameter$const ::trpc::CallOptions& options = {}) const;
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
    ::trpc::ServerContext& context, $handler_types$) {
  return ::trpc::Unimplemented(context);
}

::trpc::Future<::trpc::Status> $Service$::AsyncService::$Method$(
    ::trpc::ServerContext& context, $handler_types$) {
  return ::trpc::MakeReadyFuture(::trpc::Unimplemented(context));
}

$Outcome$ $Service$::Client::$Method$(
    $request_parameter$const ::trpc::CallOptions& options) const {
  return stub_.$call$("$path$", $arguments$);
}

$AsyncOutcome$ $Service$::AsyncClient::$Method$(
    $request_parameter$const ::trpc::CallOptions& options) const {
  return stub_.$async_call$("$path$", $arguments$);
}
$}${?
::trpc::Status $Service$::OneWayClient::$Method$(
    $request_parameter$const ::trpc::CallOptions& options) const {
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
  return {{"$Service$", ServiceName(service)},
          {"$full_name$", std::string(service.full_name())},
          {"$service_comment$", CommentOn(service, "")}};
}

// What depends on which sides stream.
Variables SignatureOf(const MethodDescriptor& method) {
  using google::protobuf::compiler::cpp::QualifiedClassName;
  const std::string request = QualifiedClassName(method.input_type());
  const std::string reply = QualifiedClassName(method.output_type());
  const std::string both = '<' + request + ", " + reply + '>';
  const auto handler = [](const std::string& first, const char* first_name, const std::string& second,
                          const char* second_name) -> Variables {
    return {{"$handler_types$", first + ", " + second},
            {"$handler_parameters$", first + first_name + ",\n        " + second + second_name}};
  };
  Variables variables;
  std::string outcome;
  std::string call;
  std::string arguments = "request, options";
  if (method.client_streaming() && method.server_streaming()) {
    const std::string stream = "::trpc::ServerStream" + both;
    variables = {{"$handler_types$", stream}, {"$handler_parameters$", stream + " stream"}};
    outcome = "::trpc::ClientStream" + both;
    call = "Open" + both;
    arguments = "::trpc::CallShape::kBidiStream, options";
  } else if (method.client_streaming()) {
    variables = handler("::trpc::StreamReader<" + request + '>', " requests", reply + '&', " reply");
    outcome = "::trpc::ClientWriter" + both;
    call = "OpenWriter" + both;
    arguments = "options";
  } else if (method.server_streaming()) {
    variables = handler("const " + request + '&', " request", "::trpc::StreamWriter<" + reply + '>', " replies");
    outcome = "::trpc::ClientReader<" + reply + '>';
    call = "OpenReader<" + reply + '>';
  } else {
    variables = handler("const " + request + '&', " request", reply + '&', " reply");
    outcome = "::trpc::Result<" + reply + '>';
    call = "Call<" + reply + '>';
  }
  // Opening a stream never waits, so both clients do it alike.
  variables.insert({{"$request_parameter$", method.client_streaming() ? "" : "const " + request + "& request, "},
                    {"$arguments$", arguments},
                    {"$Outcome$", outcome},
                    {"$call$", call},
                    {"$AsyncOutcome$", IsUnary(method) ? "::trpc::Future<" + outcome + '>' : outcome},
                    {"$async_call$", IsUnary(method) ? "CallAsync<" + reply + '>' : call}});
  return variables;
}

Variables VariablesOf(const MethodDescriptor& method) {
  const ServiceDescriptor& service = *method.service();
  Variables variables = SignatureOf(method);
  variables.insert({{"$Service$", ServiceName(service)},
                    {"$Method$", MethodName(method)},
                    {"$path$", '/' + std::string(service.full_name()) + '/' + std::string(method.name())},
                    {"$comment$", CommentOn(method, "    ")}});
  return variables;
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
    std::string_view repeated = TakeUntil(pattern, "$}");
    const bool only_unary = repeated.starts_with('?');
    if (only_unary) repeated.remove_prefix(1);
    for (int i = 0; i < service.method_count(); ++i) {
      if (!only_unary || IsUnary(*service.method(i))) text += Fill(repeated, VariablesOf(*service.method(i)));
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
