#pragma once

#include <concepts>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

namespace trpc::internal {

// A JSON value, held as its text. The text has no angle brackets, so it may stand inside a page.
//
//   Json::Object({{"name", name}, {"rates", Json::Array(rates)}}).text()
class Json {
 public:
  using Member = std::pair<std::string_view, Json>;

  // Null.
  Json() = default;
  // Values convert, so that they can be listed. Bytes that are not UTF-8 are replaced.
  Json(std::string_view text);
  Json(const std::string& text) : Json(std::string_view(text)) {}
  Json(const char* text) : Json(std::string_view(text)) {}
  Json(bool value) : text_(value ? "true" : "false") {}
  Json(std::integral auto number) : text_(std::to_string(number)) {}
  // To six figures. Null unless it is finite.
  Json(double number);
  template <typename T>
  Json(const std::optional<T>& value) : Json(value ? Json(*value) : Json()) {}

  static Json Object(std::span<const Member> members);
  static Json Object(std::initializer_list<Member> members) { return Object(std::span(members)); }
  // Of each item, or of what `convert` makes of it.
  template <typename Items, typename Convert>
  static Json Array(const Items& items, Convert convert) {
    Json array;
    array.text_ = "[";
    for (const auto& item : items) array.Append(Json(convert(item)));
    array.text_ += ']';
    return array;
  }
  template <typename Items = std::initializer_list<Json>>
  static Json Array(const Items& items) {
    return Array(items, [](const auto& item) { return Json(item); });
  }

  const std::string& text() const { return text_; }

 private:
  // To an array or object that is still open.
  void Append(const Json& item);

  std::string text_ = "null";
};

}  // namespace trpc::internal
