#pragma once

// The files of a new project, apart from its protos.

#include <google/protobuf/descriptor.h>

#include <map>
#include <span>
#include <string>
#include <string_view>

namespace trpc::generator {

// The text of a proto for those who have none yet.
std::string_view SampleProto();

// Null if no service of the file has one.
const google::protobuf::MethodDescriptor* FirstMethod(const google::protobuf::FileDescriptor& file);

struct Project {
  // One that CMake takes without quotes.
  std::string name;
  // Has a FirstMethod.
  const google::protobuf::FileDescriptor& file;
  // Whether that is SampleProto, whose handler is then filled in.
  bool is_sample;
  // The import names of it and of all that it needs, which lie in the project's proto/.
  std::span<const std::string> protos;
};

// By their paths in the project.
std::map<std::string, std::string> ProjectFiles(const Project& project);

}  // namespace trpc::generator
