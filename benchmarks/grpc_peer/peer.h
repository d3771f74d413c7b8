#pragma once

// What the server and the client on gRPC C++ share as peers of the matrix.

#include <fstream>
#include <iterator>
#include <string>
#include <string_view>

namespace grpc_peer {

// The exit code of a peer that is asked for what it cannot do.
inline constexpr int kCannot = 3;

inline bool Speaks(std::string_view protocol) { return protocol == "grpc" || protocol == "native"; }

inline std::string Contents(const std::string& path) {
  std::ifstream file(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace grpc_peer
