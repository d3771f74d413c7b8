#pragma once

#include <cstddef>
#include <initializer_list>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "trpc/runtime/internal/pool.h"

namespace trpc {

// Key-value pairs that travel beside a message, in the order added. Values may be any bytes. Views are valid until the
// next change.
class Metadata {
 public:
  using Entry = std::pair<std::string_view, std::string_view>;

  class const_iterator {
   public:
    using iterator_category = std::input_iterator_tag;
    using value_type = Entry;
    using difference_type = ptrdiff_t;
    using pointer = void;
    using reference = Entry;

    const_iterator() = default;
    Entry operator*() const;
    const_iterator& operator++();
    const_iterator operator++(int) { return std::exchange(*this, ++const_iterator(*this)); }
    friend bool operator==(const const_iterator&, const const_iterator&) = default;

   private:
    friend class Metadata;
    explicit const_iterator(const char* at) : at_(at) {}
    const char* at_ = nullptr;
  };
  using value_type = Entry;

  Metadata() = default;
  Metadata(std::initializer_list<Entry> entries);

  // The last value added under `key`.
  std::optional<std::string_view> Find(std::string_view key) const;
  // Keeps any earlier values of the key.
  void Add(std::string_view key, std::string_view value);
  void AddAll(const Metadata& other) { bytes_.append(other.bytes_); }
  // Replaces them.
  void Set(std::string_view key, std::string_view value);
  void Erase(std::string_view key);
  void Clear() {
    if (!bytes_.empty()) Bytes().swap(bytes_);
  }

  bool empty() const { return bytes_.empty(); }
  // Of the keys and values, and a few more for each entry.
  size_t byte_size() const { return bytes_.size(); }
  const_iterator begin() const { return const_iterator(bytes_.data()); }
  const_iterator end() const { return const_iterator(bytes_.data() + bytes_.size()); }

 private:
  using Bytes = std::basic_string<char, std::char_traits<char>, internal::PoolAllocator<char>>;
  Bytes bytes_;  // For each entry: the two sizes, the key and the value.
};

}  // namespace trpc
