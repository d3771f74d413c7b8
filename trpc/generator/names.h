#pragma once

// The C++ names of what a proto declares. Each is the proto's own, with underscores added only if that cannot be used.

#include <google/protobuf/descriptor.h>

#include <string>

namespace trpc::generator {

// Such as "a::b". Empty if the file has no package.
std::string NamespaceName(const google::protobuf::FileDescriptor& file);
std::string ServiceName(const google::protobuf::ServiceDescriptor& service);
std::string MethodName(const google::protobuf::MethodDescriptor& method);
// What protoc's C++ code names the file's descriptor, in the global namespace.
std::string DescriptorTableName(const google::protobuf::FileDescriptor& file);

}  // namespace trpc::generator
