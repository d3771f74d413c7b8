#pragma once

// Text with variables, written $name$.

#include <google/protobuf/descriptor.h>

#include <map>
#include <string>
#include <string_view>

namespace trpc::generator {

using Variables = std::map<std::string, std::string>;

// In one pass, so a value is never taken for a pattern.
std::string Fill(std::string_view pattern, const Variables& variables);

Variables VariablesOf(const google::protobuf::MethodDescriptor& method);

// Removes and returns what comes before `mark`, or everything. Drops the mark.
std::string_view TakeUntil(std::string_view& text, std::string_view mark);

// Fills in the variables of `service`, and leaves others as they are. What stands between ${ and $} is repeated with
// those of each method, or after ${? of each unary one.
std::string Expand(std::string_view pattern, const google::protobuf::ServiceDescriptor& service);

}  // namespace trpc::generator
