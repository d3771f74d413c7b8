#pragma once

#include <memory>
#include <string_view>

#include "trpc/stub.h"

namespace trpc::internal {

// Gets the calls of a Stub in place of its connections. Thread-safe. The arguments are as for Stub.
class Interceptor {
 public:
  virtual ~Interceptor() = default;

  // In both, a null `reply` makes the call one-way.
  virtual Status Call(std::string_view method, const google::protobuf::Message& request,
                      google::protobuf::Message* reply, const CallOptions& options) = 0;
  virtual Status CallRaw(std::string_view method, Buffer request, Buffer* reply, const CallOptions& options) = 0;
  virtual void Start(std::string_view method, const google::protobuf::Message& request, const CallOptions& options,
                     std::unique_ptr<AsyncReply> reply) = 0;
  virtual ClientEnd OpenEnd(std::string_view method, CallShape shape, const CallOptions& options,
                            const google::protobuf::Message* only_request) = 0;

 protected:
  // A stream that has ended with `failure` before it began.
  static ClientEnd FailedStream(CallShape shape, Status failure);
};

}  // namespace trpc::internal
