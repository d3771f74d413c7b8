#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include "trpc/codec/frame.h"
#include "trpc/ctl/flags.h"
#include "trpc/ctl/json_input.h"
#include "trpc/ctl/schema.h"

namespace google::protobuf {
class Message;
class MessageFactory;
}  // namespace google::protobuf

namespace trpc {
struct CallOptions;
class Stub;
}  // namespace trpc

namespace trpc::ctl {

inline constexpr Flag kUntypedFlag{"untyped", "", "", "send the JSON as it is, to a server that has no reflection"};
inline constexpr Flag kStreamFlag{"stream", "SIDE", "none",
                                  "without a schema, who streams: none, client, server or bidi"};

// "/package.Service/Method" for that or for "package.Service/Method".
Result<std::string> MethodPath(std::string_view name);
CallShape ReadShape(Flags& flags);
inline bool StreamsRequests(CallShape shape) {
  return shape == CallShape::kClientStream || shape == CallShape::kBidiStream;
}

// A method, and the way between JSON and its bodies.
class Method {
 public:
  const std::string& path() const { return path_; }
  CallShape shape() const { return shape_; }
  BodyFormat format() const { return format_; }

  // The body before it is compressed. Unlike a server, this refuses a field that the request does not have.
  Result<Buffer> Encode(const JsonText& request) const;
  // From a body that is not compressed, to one line.
  Result<std::string> Decode(Buffer reply) const;
  // Of a unary method: from what Encode gives to what Decode would.
  Result<std::string> CallOnce(const Stub& stub, Buffer request, const CallOptions& options) const;

 private:
  friend class MethodFinder;
  Method(std::string path, CallShape shape, BodyFormat format)
      : path_(std::move(path)), shape_(shape), format_(format) {}

  std::string path_;
  CallShape shape_;
  BodyFormat format_;
  // These are null with --untyped.
  std::shared_ptr<google::protobuf::MessageFactory> factory_;
  const google::protobuf::Message* request_ = nullptr;
  const google::protobuf::Message* reply_ = nullptr;
};

// Opens the schema that the flags name when it is first needed. Its methods last as long as it does.
class MethodFinder {
 public:
  MethodFinder(const Flags& flags, const Target& target) : flags_(flags), target_(target) {}

  // The shape is for --untyped, which has no schema to tell it.
  Result<Method> Find(std::string_view name, CallShape untyped_shape);

 private:
  const Flags& flags_;
  const Target& target_;
  std::unique_ptr<Schema> schema_;
};

}  // namespace trpc::ctl
