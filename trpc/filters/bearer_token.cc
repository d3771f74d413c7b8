#include "trpc/filters/bearer_token.h"

#include <absl/strings/ascii.h>
#include <absl/strings/match.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>
#include <openssl/crypto.h>

#include <algorithm>
#include <optional>
#include <string_view>
#include <vector>

#include "trpc/codec/wire_code.h"
#include "trpc/config/internal/messages.h"
#include "trpc/config/internal/small_file.h"
#include "trpc/config/keys.h"

namespace trpc {
namespace {

using internal::Invalid;

constexpr std::string_view kKey = "authorization";
constexpr std::string_view kScheme = "Bearer ";

bool EqualsIgnoringCase(std::string_view left, std::string_view right) {
  return absl::EqualsIgnoreCase({left.data(), left.size()}, {right.data(), right.size()});
}

std::optional<std::string_view> FindAuthorization(const Metadata& metadata) {
  std::optional<std::string_view> found;
  for (const auto [key, value] : metadata) {
    if (EqualsIgnoringCase(key, kKey)) found = value;
  }
  return found;
}

// No message here may quote a token.
Status CheckToken(std::string_view token) {
  const auto allowed = [](char c) { return absl::ascii_isgraph(c) && c != '<' && c != '>'; };
  return std::ranges::all_of(token, allowed) ? Status()
                                             : Invalid("a token is printable ASCII, with no spaces or angle brackets");
}

Status ReadTokenFile(const std::string& path, std::vector<std::string>& tokens) {
  const Result<std::string> text = internal::ReadSecretFile("token_file", path);
  if (!text.ok()) return text.status();
  int number = 0;
  for (const absl::string_view line : absl::StrSplit(*text, '\n')) {
    ++number;
    std::string token(absl::StripAsciiWhitespace(line));
    if (token.empty() || token.starts_with('#')) continue;
    if (Status status = CheckToken(token); !status.ok()) {
      return internal::At(fmt::format("{}:{}", path, number), std::move(status));
    }
    tokens.push_back(std::move(token));
  }
  return {};
}

Result<std::vector<std::string>> LoadTokens(const BearerTokenOptions& options) {
  std::vector<std::string> tokens;
  if (const std::string_view token = internal::Trim(options.token); !token.empty()) {
    if (Status status = CheckToken(token); !status.ok()) return status;
    tokens.emplace_back(token);
  }
  if (!options.token_file.empty()) {
    if (Status status = ReadTokenFile(options.token_file, tokens); !status.ok()) return status;
  }
  if (tokens.empty()) return Invalid("it has no token; give it a token, or a token_file that holds one");
  return tokens;
}

class TokenChecker final : public ServerFilter {
 public:
  explicit TokenChecker(std::vector<std::string> tokens) : tokens_(std::move(tokens)) {}

  Status OnRequest(IncomingCall& call) override {
    const std::string_view value = FindAuthorization(call.metadata).value_or("");
    if (!EqualsIgnoringCase(value.substr(0, kScheme.size()), kScheme)) return Refuse(call, "a bearer token is needed");
    const std::string_view token = internal::Trim(value.substr(kScheme.size()));
    // The time taken depends on lengths alone, not on how much of a token is right or on which one it is.
    bool known = false;
    for (const std::string& own : tokens_) {
      known |= own.size() == token.size() && CRYPTO_memcmp(own.data(), token.data(), own.size()) == 0;
    }
    return known ? Status() : Refuse(call, "the bearer token is not valid");
  }
  bool never_waits() const override { return true; }

 private:
  static Status Refuse(IncomingCall& call, std::string message) {
    call.context.reply_metadata().Set("www-authenticate", "Bearer");
    return Status(StatusCode::kUnauthenticated, std::move(message)).WithWireCode(wire_code::kAuthentication);
  }

  const std::vector<std::string> tokens_;
};

class TokenSender final : public ClientFilter {
 public:
  explicit TokenSender(const std::string& token) : value_(std::string(kScheme) + token) {}

  Status OnRequest(OutgoingCall& call) override {
    if (!FindAuthorization(call.metadata)) call.metadata.Add(kKey, value_);
    return {};
  }
  bool never_waits() const override { return true; }

 private:
  const std::string value_;
};

}  // namespace

void BearerTokenFactory::Declare(Keys& keys) {
  keys.Add("token", options_.token, "A token that a server accepts, and that a client sends.").Secret();
  keys.Add("token_file", options_.token_file, "A file with more, one on each line. A client sends the first it has.");
}

Result<std::shared_ptr<ServerFilter>> BearerTokenFactory::MakeServerFilter(const Config& /*config*/) const {
  Result<std::vector<std::string>> tokens = LoadTokens(options_);
  if (!tokens.ok()) return std::move(tokens).status();
  return std::make_shared<TokenChecker>(*std::move(tokens));
}

Result<std::shared_ptr<ClientFilter>> BearerTokenFactory::MakeClientFilter(const Config& /*config*/) const {
  Result<std::vector<std::string>> tokens = LoadTokens(options_);
  if (!tokens.ok()) return std::move(tokens).status();
  return std::make_shared<TokenSender>(tokens->front());
}

}  // namespace trpc
