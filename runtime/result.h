#pragma once

#include <concepts>
#include <optional>
#include <type_traits>
#include <utility>

#include "trpc/runtime/check.h"
#include "trpc/runtime/status.h"

namespace trpc {

// A value, or the Status that says why there is none.
template <typename T>
class [[nodiscard]] Result {
 public:
  using value_type = T;

  // Both conversions are implicit, so that a function can return either.
  template <typename U = T>
    requires(!std::same_as<std::remove_cvref_t<U>, Result> && !std::same_as<std::remove_cvref_t<U>, Status> &&
             std::convertible_to<U, T>)
  Result(U&& value) : value_(std::in_place, std::forward<U>(value)) {}
  Result(Status status) : status_(std::move(status)) {
    TRPC_CHECK(!status_.ok(), "a Result needs a value or an error");
  }
  template <typename... Args>
  explicit Result(std::in_place_t /*tag*/, Args&&... args) : value_(std::in_place, std::forward<Args>(args)...) {}

  bool ok() const { return value_.has_value(); }
  const Status& status() const& { return status_; }
  Status status() && { return std::move(status_); }

  // The value must be there.
  T& operator*() & { return Value(*this); }
  const T& operator*() const& { return Value(*this); }
  T&& operator*() && { return std::move(Value(*this)); }
  T* operator->() { return &Value(*this); }
  const T* operator->() const { return &Value(*this); }

 private:
  template <typename Self>
  static auto& Value(Self& self) {
    TRPC_CHECK(self.value_.has_value(), self.status_.ToString().c_str());
    return *self.value_;
  }

  Status status_;
  std::optional<T> value_;
};

}  // namespace trpc
