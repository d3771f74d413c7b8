#pragma once

#include <charconv>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>

#include "helloworld.trpc.pb.h"
#include "trpc/runtime/clock.h"
#include "trpc/runtime/this_task.h"

namespace trpc::test::helloworld {

// Copies `msg` and the attachment into the reply, after obeying these messages:
//
//   spin:N   burns CPU for N microseconds
//   block:N  blocks its thread for N microseconds, as a careless handler would
//   sleep:N  waits N microseconds with SleepFor
//   big:N    replies with a `msg` of N bytes, up to kMaxBigSize
//   fail:N   returns application code N
//   throw    throws std::runtime_error
class EchoService : public Greeter::Service {
 public:
  static constexpr size_t kMaxBigSize = size_t{256} << 20;

  Status SayHello(ServerContext& context, const HelloRequest& request, HelloReply& reply) override {
    using std::chrono::microseconds;
    const std::string_view msg = request.msg();
    reply.set_msg(request.msg());
    context.reply_attachment().Link(context.attachment());

    if (const auto spin = Argument<uint32_t>(msg, "spin:")) {
      const TimePoint end = After(microseconds(*spin));
      while (Clock::now() < end) {
      }
    } else if (const auto block = Argument<uint32_t>(msg, "block:")) {
      std::this_thread::sleep_for(microseconds(*block));
    } else if (const auto sleep = Argument<uint32_t>(msg, "sleep:")) {
      SleepFor(microseconds(*sleep));
    } else if (const auto size = Argument<size_t>(msg, "big:")) {
      if (*size > kMaxBigSize) return {StatusCode::kInvalidArgument, "big:N takes at most 256 MiB"};
      reply.mutable_msg()->assign(*size, 'x');
    } else if (const auto code = Argument<int32_t>(msg, "fail:")) {
      return Status::Application(*code, "requested failure");
    } else if (msg == "throw") {
      throw std::runtime_error("requested exception");
    }
    return {};
  }

 private:
  // The number that follows `command` at the start of `msg`, if there is one. Once this is inlined, GCC turns the
  // memcmp into a comparison with a constant, where starts_with would stay a call.
  template <typename Number>
  [[gnu::always_inline]] static std::optional<Number> Argument(std::string_view msg, std::string_view command) {
    if (msg.size() < command.size() || std::memcmp(msg.data(), command.data(), command.size()) != 0) return {};
    Number number{};
    if (std::from_chars(msg.data() + command.size(), msg.data() + msg.size(), number).ec != std::errc()) return {};
    return number;
  }
};

}  // namespace trpc::test::helloworld
