#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "trpc/config/scalar.h"
#include "trpc/runtime/result.h"

namespace trpc {

class Keys;

namespace internal {
struct YamlValue;
}  // namespace internal

// A place in a config file, with aliases, merge keys and ${VARIABLES} resolved. A cheap, immutable handle.
//
//   Result<int> size = config.document["cache"]["size"].As<int>();
class ConfigNode {
 public:
  enum class Kind : uint8_t { kEmpty, kScalar, kList, kMap };

  // Empty, and from no file.
  ConfigNode() = default;
  // `file` is for messages.
  static Result<ConfigNode> Parse(std::string_view yaml, std::string_view file);
  static Result<ConfigNode> Load(const std::string& path);

  Kind kind() const;
  // Whether the file has this place, if only as a key with nothing after it.
  bool present() const { return value_ != nullptr; }
  // Empty unless this is a scalar.
  std::string_view text() const;
  // The last key of the path. Empty for an item of a list.
  const std::string& key() const { return key_; }
  // Such as "server.service[0].port".
  const std::string& path() const { return path_; }
  // "file:line" of this place or, if it is not present, of the nearest enclosing one. Empty if there is no file.
  std::string origin() const;

  // Always succeeds: see present().
  ConfigNode operator[](std::string_view key) const;
  // The same for a list.
  ConfigNode item(size_t index) const;
  // The items of a list or the values of a map, in the file's order.
  std::vector<ConfigNode> children() const;

  template <ScalarValue T>
  Result<T> As() const {
    if (Status status = Expect(Kind::kScalar); !status.ok()) return status;
    Result<T> value = Scalar<T>::Parse(text());
    if (!value.ok()) return Blame(std::move(value).status());
    return value;
  }
  // Reads a map by the rules of the framework's own sections. If it is empty or not present, nothing changes.
  Status Read(const std::function<void(Keys&)>& declare) const;

  // An error unless this is of that kind.
  Status Expect(Kind expected) const;
  // `status` after "file:line: path: ". Leaves success as it is.
  Status Blame(Status status) const;

 private:
  ConfigNode Child(size_t index) const;
  ConfigNode Absent(std::string_view key, std::string path) const;
  std::string PathOfKey(std::string_view key) const;
  std::string PathOfItem(size_t index) const;

  std::shared_ptr<const internal::YamlValue> value_;
  std::shared_ptr<const std::string> file_;
  std::string key_;
  std::string path_;
  int line_ = 0;
};

}  // namespace trpc
