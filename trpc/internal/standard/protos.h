#pragma once

// The messages of gRPC's health and reflection services. They live in a descriptor pool of their own and have no
// generated classes, which would clash with those of a program that compiles the same .proto files.

#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>

#include <array>
#include <memory>
#include <string>
#include <string_view>

namespace trpc::internal {

inline constexpr std::string_view kHealthService = "grpc.health.v1.Health";
// The newest first. Their messages differ only in their package.
inline constexpr std::array<std::string_view, 2> kReflectionServices = {"grpc.reflection.v1.ServerReflection",
                                                                        "grpc.reflection.v1alpha.ServerReflection"};
inline constexpr std::string_view kReflectionMethod = "ServerReflectionInfo";

// Both last as long as the process.
const google::protobuf::DescriptorPool& StandardPool();
const google::protobuf::Message& StandardPrototype(const std::string& full_name);

inline std::unique_ptr<google::protobuf::Message> NewStandardMessage(const std::string& full_name) {
  return std::unique_ptr<google::protobuf::Message>(StandardPrototype(full_name).New());
}

// Fields by name, which must exist.
const google::protobuf::FieldDescriptor* FieldOf(const google::protobuf::Message& message, const std::string& name);
std::string GetString(const google::protobuf::Message& message, const std::string& name);
void SetString(google::protobuf::Message& message, const std::string& name, std::string value);
const google::protobuf::Message& GetChild(const google::protobuf::Message& message, const std::string& name);
google::protobuf::Message& MutableChild(google::protobuf::Message& message, const std::string& name);

}  // namespace trpc::internal
