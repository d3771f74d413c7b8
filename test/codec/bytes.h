#pragma once

#include <gtest/gtest.h>

#include <random>
#include <string>
#include <string_view>

#include "trpc/runtime/buffer.h"
#include "trpc/runtime/status.h"

namespace trpc::test {

// Spaces are ignored.
inline std::string FromHex(std::string_view hex) {
  std::string bytes;
  std::string digits(hex);
  std::erase(digits, ' ');
  for (size_t i = 0; i < digits.size(); i += 2) bytes += static_cast<char>(std::stoi(digits.substr(i, 2), nullptr, 16));
  return bytes;
}

inline Buffer InPieces(std::string_view bytes, size_t piece_size) {
  Buffer buffer;
  for (size_t at = 0; at < bytes.size(); at += piece_size) buffer.Link(Buffer(bytes.substr(at, piece_size)));
  return buffer;
}

// The fewer the symbols, the better it compresses.
inline std::string RandomBytes(size_t size, unsigned symbols = 256) {
  std::minstd_rand random(size + 1);
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random() % symbols);
  return bytes;
}

inline ::testing::AssertionResult IsOk(const Status& status) {
  return status.ok() ? ::testing::AssertionSuccess() : ::testing::AssertionFailure() << status;
}

inline ::testing::AssertionResult Fails(const Status& status, StatusCode code, std::string_view cause) {
  if (status.code() == code && status.message().find(cause) != std::string_view::npos) {
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << "got " << status;
}

}  // namespace trpc::test
