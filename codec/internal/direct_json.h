#pragma once

// Protobuf's JSON mapping for ordinary messages, straight from and to their fields. The library goes by way of the
// binary format and a description of the type that it builds for each call, which takes many times as long.
//
// Both functions give up, returning false, on whatever is unusual: well-known types, extensions, groups, deep nesting,
// lenient spellings, what the library's releases differ on, and every error. The library then decides, so it alone
// defines the mapping and words the errors. What they do produce is the library's result, byte for byte.

#include <string_view>

#include "trpc/runtime/buffer.h"

namespace google::protobuf {
class Message;
}  // namespace google::protobuf

namespace trpc::internal {

// With the fields' own names, and those that hold their default.
bool WriteJsonDirectly(const google::protobuf::Message& message, Buffer& body);
// Ignores unknown fields. `message` is clear, and is so again after a failure.
bool ReadJsonDirectly(std::string_view json, google::protobuf::Message& message);

}  // namespace trpc::internal
