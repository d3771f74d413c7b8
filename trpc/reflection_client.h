#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "trpc/call_options.h"
#include "trpc/runtime/result.h"
#include "trpc/stub.h"

namespace google::protobuf {
class DescriptorPool;
class FileDescriptor;
class ServiceDescriptor;
}  // namespace google::protobuf

namespace trpc {

// Asks a server what it serves, by gRPC's server reflection, over the stub's protocol. For one task at a time.
class ReflectionClient {
 public:
  // `options` are for each question. Without a timeout in them, one may take 10 s.
  explicit ReflectionClient(Stub stub, const CallOptions& options = {});
  ~ReflectionClient();

  // Their full names.
  Result<std::vector<std::string>> ListServices();
  // These load the file into pool(), with all that it imports. A symbol is any full name, such as a message's.
  Result<const google::protobuf::FileDescriptor*> FindFileContaining(std::string_view symbol);
  Result<const google::protobuf::ServiceDescriptor*> FindService(std::string_view name);

  // Lasts as long as this object.
  const google::protobuf::DescriptorPool& pool() const;

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace trpc
