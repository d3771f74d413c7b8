#include "trpc/internal/page/json.h"

#include <fmt/core.h>

#include <cmath>

#include "trpc/codec/internal/json_text.h"

namespace trpc::internal {

Json::Json(std::string_view text) {
  text_.clear();
  AppendJsonString(text, text_);
}

Json::Json(double number) {
  if (std::isfinite(number)) text_ = fmt::format("{:.6g}", number);
}

Json Json::Object(std::span<const Member> members) {
  Json object;
  object.text_ = "{";
  for (const auto& [key, value] : members) {
    object.Append(key);
    object.text_ += ':';
    object.text_ += value.text_;
  }
  object.text_ += '}';
  return object;
}

void Json::Append(const Json& item) {
  if (text_.size() > 1) text_ += ',';
  text_ += item.text_;
}

}  // namespace trpc::internal
