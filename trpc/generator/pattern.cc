#include "trpc/generator/pattern.h"

#include <absl/strings/str_replace.h>
#include <google/protobuf/compiler/cpp/names.h>

#include "trpc/generator/comments.h"
#include "trpc/generator/names.h"

namespace trpc::generator {
namespace {

using google::protobuf::MethodDescriptor;
using google::protobuf::ServiceDescriptor;

template <typename Descriptor>
std::string CommentOn(const Descriptor& descriptor, std::string_view indent) {
  google::protobuf::SourceLocation location;
  if (!descriptor.GetSourceLocation(&location)) return {};
  return Comment(location.leading_comments, indent) + Comment(location.trailing_comments, indent);
}

bool IsUnary(const MethodDescriptor& method) { return !method.client_streaming() && !method.server_streaming(); }

Variables ServiceVariables(const ServiceDescriptor& service) {
  const std::string space = NamespaceName(*service.file());
  return {{"$Service$", ServiceName(service)},
          {"$QualifiedService$", (space.empty() ? "::" : "::" + space + "::") + ServiceName(service)},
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
    variables = handler("::trpc::ServerReader<" + request + '>', " requests", reply + '&', " reply");
    outcome = "::trpc::ClientWriter" + both;
    call = "OpenWriter" + both;
    arguments = "options";
  } else if (method.server_streaming()) {
    variables = handler("const " + request + '&', " request", "::trpc::ServerWriter<" + reply + '>', " replies");
    outcome = "::trpc::ClientReader<" + reply + '>';
    call = "OpenReader<" + reply + '>';
  } else {
    variables = handler("const " + request + '&', " request", reply + '&', " reply");
    outcome = "::trpc::Result<" + reply + '>';
    call = "Call<" + reply + '>';
  }
  const char* const stream_status = method.server_streaming() ? "Finish()" : "Finish().status()";
  // Opening a stream never waits, so both clients do it alike.
  variables.insert({{"$request_parameter$", method.client_streaming() ? "" : "const " + request + "& request, "},
                    {"$arguments$", arguments},
                    {"$Request$", request},
                    {"$empty_request$", method.client_streaming() ? "" : "{}"},
                    {"$status$", IsUnary(method) ? "status()" : stream_status},
                    {"$Outcome$", outcome},
                    {"$call$", call},
                    {"$AsyncOutcome$", IsUnary(method) ? "::trpc::Future<" + outcome + '>' : outcome},
                    {"$async_call$", IsUnary(method) ? "CallAsync<" + reply + '>' : call}});
  return variables;
}

}  // namespace

Variables VariablesOf(const MethodDescriptor& method) {
  const ServiceDescriptor& service = *method.service();
  Variables variables = SignatureOf(method);
  variables.merge(ServiceVariables(service));
  variables.insert({{"$Method$", MethodName(method)},
                    {"$path$", '/' + std::string(service.full_name()) + '/' + std::string(method.name())},
                    {"$comment$", CommentOn(method, "    ")}});
  return variables;
}

std::string_view TakeUntil(std::string_view& text, std::string_view mark) {
  const std::string_view taken = text.substr(0, text.find(mark));
  text.remove_prefix(taken.size());
  if (!text.empty()) text.remove_prefix(mark.size());
  return taken;
}

std::string Fill(std::string_view pattern, const Variables& variables) {
  return absl::StrReplaceAll(std::string(pattern), variables);
}

std::string Expand(std::string_view pattern, const ServiceDescriptor& service) {
  const Variables variables = ServiceVariables(service);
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

}  // namespace trpc::generator
