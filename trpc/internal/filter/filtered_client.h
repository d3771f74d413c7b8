#pragma once

#include <chrono>
#include <memory>
#include <utility>

#include "trpc/internal/filter/chain.h"
#include "trpc/internal/filter/filter_host.h"
#include "trpc/internal/filter/interceptor.h"

namespace trpc::internal {

// Takes a client's calls through its filters, and then to the stub that would otherwise have had them. So the filters
// surround a call's retries, and nothing behind that stub knows of them.
class FilteredClient final : public Interceptor, public std::enable_shared_from_this<FilteredClient> {
 public:
  using Chain = std::shared_ptr<const FilterChain<OutgoingCall>>;

  // `plain` itself if the chain is null. `timeout` is the client's configured one.
  static Stub Wrap(Stub plain, Chain chain, std::chrono::milliseconds timeout, std::shared_ptr<FilterHost> host);

  FilteredClient(Stub plain, Chain chain, std::chrono::milliseconds timeout, std::shared_ptr<FilterHost> host)
      : plain_(std::move(plain)), chain_(std::move(chain)), timeout_(timeout), host_(std::move(host)) {}

  Status Call(std::string_view method, const google::protobuf::Message& request, google::protobuf::Message* reply,
              const CallOptions& options) override;
  Status CallRaw(std::string_view method, Buffer request, Buffer* reply, const CallOptions& options) override;
  void Start(std::string_view method, const google::protobuf::Message& request, const CallOptions& options,
             std::unique_ptr<AsyncReply> reply) override;
  ClientEnd OpenEnd(std::string_view method, CallShape shape, const CallOptions& options,
                    const google::protobuf::Message* only_request) override;

 private:
  class Trip;
  class AsyncTrip;
  class StreamTrip;

  const Stub plain_;
  const Chain chain_;
  const std::chrono::milliseconds timeout_;
  const std::shared_ptr<FilterHost> host_;
};

}  // namespace trpc::internal
