#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace trpc::test {

class FuzzTarget {
 public:
  virtual ~FuzzTarget() = default;
  // Well-formed inputs to start from.
  virtual std::vector<std::string> Seeds() = 0;
  // Ends the process if the product misbehaves. `input` is not empty.
  virtual void Run(std::string_view input) = 0;
};

// A real server and a real client of that protocol, each facing a peer that says the input.
std::unique_ptr<FuzzTarget> NewWireTarget(std::string_view protocol);
std::unique_ptr<FuzzTarget> NewBodyTarget();
std::unique_ptr<FuzzTarget> NewConfigTarget();
// The small parsers, of addresses, headers, routes, command lines and the like.
std::unique_ptr<FuzzTarget> NewTextTarget();

}  // namespace trpc::test
