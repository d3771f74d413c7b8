#pragma once

#include <memory>
#include <string_view>
#include <utility>

#include "trpc/call_options.h"
#include "trpc/codec/frame.h"
#include "trpc/runtime/future.h"
#include "trpc/runtime/internal/pool.h"
#include "trpc/runtime/result.h"
#include "trpc/stream.h"

namespace google::protobuf {
class Message;
}  // namespace google::protobuf

namespace trpc {

namespace internal {

class Cluster;
class FilteredClient;
class Interceptor;

// Where the outcome of a call that returns a future goes.
class AsyncReply : public Pooled {
 public:
  virtual ~AsyncReply() = default;
  virtual google::protobuf::Message& message() = 0;
  virtual void Finish(Status status) = 0;
};

}  // namespace internal

// The way to one remote service, which generated clients wrap. A cheap, copyable, thread-safe handle. Its connections
// close when the last copy is gone and its calls have ended. `method` is a path such as "/package.Service/Method".
class Stub {
 public:
  explicit Stub(std::shared_ptr<internal::Cluster> cluster) : cluster_(std::move(cluster)) {}
  explicit Stub(std::shared_ptr<internal::Interceptor> interceptor) : interceptor_(std::move(interceptor)) {}

  // Waits for the reply. `reply` must be clear.
  Status Call(std::string_view method, const google::protobuf::Message& request, google::protobuf::Message& reply,
              const CallOptions& options = {}) const;

  template <typename Reply>
  Result<Reply> Call(std::string_view method, const google::protobuf::Message& request,
                     const CallOptions& options = {}) const {
    Result<Reply> reply(std::in_place);
    if (Status status = Call(method, request, *reply, options); !status.ok()) reply = std::move(status);
    return reply;
  }

  template <typename Reply>
  Future<Result<Reply>> CallAsync(std::string_view method, const google::protobuf::Message& request,
                                  const CallOptions& options = {}) const {
    struct Typed final : internal::AsyncReply {
      google::protobuf::Message& message() override { return reply; }
      void Finish(Status status) override {
        promise.SetValue(status.ok() ? Result<Reply>(std::move(reply)) : Result<Reply>(std::move(status)));
      }
      Reply reply;
      Promise<Result<Reply>> promise;
    };
    auto typed = std::make_unique<Typed>();
    Future<Result<Reply>> future = typed->promise.GetFuture();
    Start(method, request, options, std::move(typed));
    return future;
  }

  // Expects no reply. Success means that the request is queued on an open connection; it waits while there is none or
  // while that one is congested.
  Status Send(std::string_view method, const google::protobuf::Message& request, const CallOptions& options = {}) const;

  // For proxies: sends `request` as it is, labelled with the options' content type and compression, and returns the
  // reply's body likewise. Neither is copied.
  Result<Buffer> CallRaw(std::string_view method, Buffer request, const CallOptions& options = {}) const;
  Status SendRaw(std::string_view method, Buffer request, const CallOptions& options = {}) const;

  // These open a stream without waiting; a failure shows at its first read. The configured timeout limits only the wait
  // for a connection, and the options' timeout the whole stream.
  template <typename Request = Buffer, typename Reply = Buffer>
  ClientStream<Request, Reply> Open(std::string_view method, CallShape shape, const CallOptions& options = {}) const {
    return ClientStream<Request, Reply>(OpenEnd(method, shape, options, nullptr));
  }
  template <typename Reply>
  ClientReader<Reply> OpenReader(std::string_view method, const google::protobuf::Message& request,
                                 const CallOptions& options = {}) const {
    return ClientReader<Reply>(OpenEnd(method, CallShape::kServerStream, options, &request));
  }
  template <typename Request, typename Reply>
  ClientWriter<Request, Reply> OpenWriter(std::string_view method, const CallOptions& options = {}) const {
    return ClientWriter<Request, Reply>(OpenEnd(method, CallShape::kClientStream, options, nullptr));
  }

 private:
  friend class internal::FilteredClient;

  internal::ClientEnd OpenEnd(std::string_view method, CallShape shape, const CallOptions& options,
                              const google::protobuf::Message* only_request) const;
  void Start(std::string_view method, const google::protobuf::Message& request, const CallOptions& options,
             std::unique_ptr<internal::AsyncReply> reply) const;

  std::shared_ptr<internal::Cluster> cluster_;
  // If set, it gets every call instead, and there may be no cluster.
  std::shared_ptr<internal::Interceptor> interceptor_;
};

}  // namespace trpc
