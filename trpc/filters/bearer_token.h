#pragma once

#include <memory>
#include <string>
#include <utility>

#include "trpc/filter.h"

namespace trpc {

struct BearerTokenOptions {
  std::string token{};
  // Has one token on each line. Blank lines, and those that start with "#", are skipped.
  std::string token_file{};
};

// The filter "bearer_token". A client sends the first token as "authorization: Bearer <token>", and a server refuses
// every call that has none of them.
class BearerTokenFactory final : public FilterFactory {
 public:
  explicit BearerTokenFactory(BearerTokenOptions options = {}) : options_(std::move(options)) {}

  void Declare(Keys& keys) override;
  Result<std::shared_ptr<ServerFilter>> MakeServerFilter(const Config& config) const override;
  Result<std::shared_ptr<ClientFilter>> MakeClientFilter(const Config& config) const override;

 private:
  BearerTokenOptions options_;
};

}  // namespace trpc
