#pragma once

#include <cstdint>
#include <string>

#include "stream.trpc.pb.h"

namespace trpc::test::helloworld {

class StreamService : public Streamer::Service {
 public:
  Status Download(ServerContext& /*context*/, const HelloRequest& request, ServerWriter<HelloReply> replies) override {
    HelloReply reply;
    reply.set_msg(request.msg());
    while (replies.Write(reply)) {
    }
    return {};
  }

  Status Upload(ServerContext& /*context*/, ServerReader<HelloRequest> requests, HelloReply& reply) override {
    uint64_t count = 0;
    for (HelloRequest request; requests.Read(request);) ++count;
    reply.set_msg(std::to_string(count));
    return {};
  }

  Status Echo(ServerContext& /*context*/, ServerStream<HelloRequest, HelloReply> stream) override {
    HelloReply reply;
    for (HelloRequest request; stream.Read(request);) {
      reply.set_msg(request.msg());
      if (!stream.Write(reply)) break;
    }
    return {};
  }
};

}  // namespace trpc::test::helloworld
