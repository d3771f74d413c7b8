#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "trpc/codec/frame.h"
#include "trpc/ctl/load/connection.h"
#include "trpc/ctl/load/plan.h"

namespace trpc::ctl {

// One thread's source of requests. It has its own copy of the bodies, so that threads share no reference count.
class Mix {
 public:
  Mix(const LoadPlan& plan, uint32_t thread) : phase_(UINT64_MAX / plan.threads * thread) {
    double total = 0;
    for (const CallKind& kind : plan.kinds) total += kind.weight;
    double so_far = 0;
    for (const CallKind& kind : plan.kinds) {
      so_far += kind.weight;
      const bool unary = kind.shape == CallShape::kUnary;
      parts_.push_back({.head = {.kind = unary ? Frame::Kind::kUnary : Frame::Kind::kOpen,
                                 .shape = kind.shape,
                                 .format = kind.format,
                                 .window = unary ? 0 : kStreamWindow,
                                 .timeout = std::chrono::ceil<std::chrono::milliseconds>(plan.target.timeout),
                                 .method = kind.method,
                                 .caller = "trpcctl",
                                 .callee = ServiceOf(kind.method)},
                        .bodies = {kind.bodies.begin(), kind.bodies.end()},
                        .next_body = kind.bodies.size() * thread / plan.threads,
                        .bound = static_cast<uint64_t>(so_far / total * static_cast<double>(uint64_t{1} << 32))});
    }
  }

  // Steps round a circle by the golden ratio. That holds every short stretch of calls close to the weights, and has no
  // period that could put all of one kind on the same connection.
  uint32_t NextKind() {
    phase_ += 0x9e3779b97f4a7c15;
    uint32_t kind = 0;
    while (phase_ >> 32 >= parts_[kind].bound) ++kind;
    return kind;
  }

  const FrameHead& head(uint32_t kind) const { return parts_[kind].head; }

  const Buffer& NextBody(uint32_t kind) {
    Part& part = parts_[kind];
    if (part.next_body == part.bodies.size()) part.next_body = 0;
    return part.bodies[part.next_body++];
  }

 private:
  struct Part {
    FrameHead head;
    std::vector<Buffer> bodies;
    size_t next_body;
    // The end of its arc, of 2^32 in all.
    uint64_t bound;
  };

  // "package.Service" of "/package.Service/Method".
  static std::string_view ServiceOf(std::string_view method) {
    if (method.starts_with('/')) method.remove_prefix(1);
    return method.substr(0, method.find('/'));
  }

  std::vector<Part> parts_;
  uint64_t phase_;
};

}  // namespace trpc::ctl
