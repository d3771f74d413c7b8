#include "trpc/codec/metadata.h"

#include <cstdint>
#include <cstring>

namespace trpc {
namespace {

struct Sizes {
  uint32_t key;
  uint32_t value;
};

}  // namespace

Metadata::Entry Metadata::const_iterator::operator*() const {
  Sizes sizes{};
  std::memcpy(&sizes, at_, sizeof sizes);
  const char* key = at_ + sizeof sizes;
  return {{key, sizes.key}, {key + sizes.key, sizes.value}};
}

Metadata::const_iterator& Metadata::const_iterator::operator++() {
  const std::string_view value = (**this).second;
  at_ = value.data() + value.size();
  return *this;
}

Metadata::Metadata(std::initializer_list<Entry> entries) {
  for (const auto& [key, value] : entries) Add(key, value);
}

std::optional<std::string_view> Metadata::Find(std::string_view key) const {
  std::optional<std::string_view> found;
  for (const auto [name, value] : *this) {
    if (name == key) found = value;
  }
  return found;
}

void Metadata::Add(std::string_view key, std::string_view value) {
  const Sizes sizes{static_cast<uint32_t>(key.size()), static_cast<uint32_t>(value.size())};
  const auto append_to = [&](Bytes& bytes) {
    bytes.append(reinterpret_cast<const char*>(&sizes), sizeof sizes).append(key).append(value);
  };
  const size_t needed = bytes_.size() + sizeof sizes + key.size() + value.size();
  if (needed <= bytes_.capacity()) {
    append_to(bytes_);
    return;
  }
  // The arguments may be views into the old storage, so it stays as it is until they are copied.
  Bytes grown;
  grown.reserve(2 * needed);
  append_to(grown.append(bytes_));
  bytes_.swap(grown);
}

void Metadata::Set(std::string_view key, std::string_view value) {
  if (!Find(key)) {
    Add(key, value);
    return;
  }
  Metadata changed = *this;
  changed.Erase(key);
  changed.Add(key, value);
  *this = std::move(changed);
}

void Metadata::Erase(std::string_view key) {
  Metadata kept;
  for (const auto [name, value] : *this) {
    if (name != key) kept.Add(name, value);
  }
  *this = std::move(kept);
}

}  // namespace trpc
