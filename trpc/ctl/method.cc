#include "trpc/ctl/method.h"

#include <absl/strings/str_replace.h>
#include <fmt/core.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/dynamic_message.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <utility>

#include "trpc/codec/body.h"
#include "trpc/codec/internal/json_text.h"
#include "trpc/ctl/text.h"
#include "trpc/stub.h"

namespace trpc::ctl {
namespace {

namespace pb = google::protobuf;

constexpr int kDeepestJson = 100;

CallShape ShapeOf(bool client_streams, bool server_streams) {
  if (client_streams) return server_streams ? CallShape::kBidiStream : CallShape::kClientStream;
  return server_streams ? CallShape::kServerStream : CallShape::kUnary;
}

// The library's explanations go on to quote the input, which may be of any length.
Status Refuse(const JsonText& request, std::string_view type, std::string_view explanation) {
  constexpr size_t kLongest = 300;
  return Invalid(fmt::format("{}: not a {}: {}", request.origin, type,
                             explanation.substr(0, std::min(explanation.find('\n'), kLongest))));
}

Status Parse(Buffer& body, ContentType type, pb::Message& message) {
  BodyFormat format{.content_type = type};
  return ReadBody(body, format, body.size(), message);
}

Result<std::string> ToJson(const pb::Message& message) {
  Buffer json;
  if (Status status = WriteBody(message, {.content_type = ContentType::kJson}, json); !status.ok()) return status;
  return json.ToString();
}

}  // namespace

Result<std::string> MethodPath(std::string_view name) {
  std::string path = fmt::format("{}{}", name.starts_with('/') ? "" : "/", name);
  if (std::ranges::count(path, '/') >= 2) return path;
  return Invalid(fmt::format("without a schema, write the method as /package.Service/Method, not {}", Quote(name)));
}

CallShape ReadShape(Flags& flags) {
  const size_t sides = flags.Choice("stream", {"none", "client", "server", "bidi"});
  return ShapeOf((sides & 1U) != 0, (sides & 2U) != 0);
}

Result<Method> MethodFinder::Find(std::string_view name, CallShape untyped_shape) {
  if (flags_.Has("untyped")) {
    Result<std::string> path = MethodPath(name);
    if (!path.ok()) return std::move(path).status();
    return Method(*std::move(path), untyped_shape,
                  {.content_type = ContentType::kJson, .compression = target_.format.compression});
  }
  if (schema_ == nullptr) {
    Result<std::unique_ptr<Schema>> schema = Schema::Open(flags_, target_);
    if (!schema.ok()) return std::move(schema).status();
    schema_ = *std::move(schema);
  }
  const Result<const pb::MethodDescriptor*> found = schema_->FindMethod(name);
  if (!found.ok()) return found.status();
  const pb::MethodDescriptor& described = **found;
  Method method(fmt::format("/{}/{}", described.service()->full_name(), described.name()),
                ShapeOf(described.client_streaming(), described.server_streaming()), target_.format);
  method.factory_ = std::make_shared<pb::DynamicMessageFactory>();
  method.request_ = method.factory_->GetPrototype(described.input_type());
  method.reply_ = method.factory_->GetPrototype(described.output_type());
  return method;
}

Result<Buffer> Method::Encode(const JsonText& request) const {
  if (request_ == nullptr) {
    internal::JsonScanner scanner(request.text);
    if (scanner.SkipValue(kDeepestJson) && scanner.AtEnd()) return Buffer(request.text);
    return Invalid(fmt::format("{}: not valid JSON", request.origin));
  }
  const std::unique_ptr<pb::Message> message(request_->New());
  if (const auto status = pb::util::JsonStringToMessage(request.text, message.get()); !status.ok()) {
    return Refuse(request, message->GetTypeName(), std::string(status.message()));
  }
  Buffer body;
  const Status status = WriteBody(*message, {.content_type = format_.content_type}, body);
  if (!status.ok()) return Refuse(request, message->GetTypeName(), status.message());
  return body;
}

Result<std::string> Method::Decode(Buffer reply) const {
  if (reply_ == nullptr) return Printable(absl::StrReplaceAll(reply.ToString(), {{"\n", ""}, {"\r", ""}, {"\t", ""}}));
  const std::unique_ptr<pb::Message> message(reply_->New());
  Status status = Parse(reply, format_.content_type, *message);
  return status.ok() ? ToJson(*message) : std::move(status);
}

Result<std::string> Method::CallOnce(const Stub& stub, Buffer request, const CallOptions& options) const {
  if (request_ == nullptr) {
    Result<Buffer> reply = stub.CallRaw(path_, std::move(request), options);
    return reply.ok() ? Decode(*std::move(reply)) : std::move(reply).status();
  }
  // As messages, since a server need not compress its reply as the request was.
  const std::unique_ptr<pb::Message> message(request_->New());
  const std::unique_ptr<pb::Message> reply(reply_->New());
  Status status = Parse(request, format_.content_type, *message);
  if (status.ok()) status = stub.Call(path_, *message, *reply, options);
  return status.ok() ? ToJson(*reply) : std::move(status);
}

}  // namespace trpc::ctl
