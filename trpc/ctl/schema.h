#pragma once

#include <array>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "trpc/ctl/flags.h"
#include "trpc/ctl/target.h"

namespace google::protobuf {
class DescriptorPool;
class MethodDescriptor;
class ServiceDescriptor;
}  // namespace google::protobuf

namespace trpc::ctl {

inline constexpr std::array kSchemaFlags = {
    Flag{"proto", "FILE", "", "read services from this file, not from the server's reflection; may be repeated"},
    Flag{"import-path", "FOLDER", "", "where its imports are, before the current folder and its own; may be repeated"},
};

// The services of a server, by its reflection or from .proto files. Descriptors last as long as this object.
class Schema {
 public:
  static Result<std::unique_ptr<Schema>> Open(const Flags& flags, const Target& target);
  virtual ~Schema() = default;

  // Their full names, in order.
  virtual Result<std::vector<std::string>> ListServices() = 0;
  // A pool that has the symbol with this full name, or else kNotFound.
  virtual Result<const google::protobuf::DescriptorPool*> Load(const std::string& symbol) = 0;

  // The name may lack its package if only one service has it.
  Result<const google::protobuf::ServiceDescriptor*> FindService(std::string_view name);
  // "/package.Service/Method", "package.Service.Method", or any end of those that only one method has.
  Result<const google::protobuf::MethodDescriptor*> FindMethod(std::string_view name);

 private:
  Result<const google::protobuf::ServiceDescriptor*> LoadService(const std::string& full_name);
};

}  // namespace trpc::ctl
