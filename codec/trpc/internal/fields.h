#pragma once

// Protobuf's wire format, as much of it as tRPC's headers need. Generated messages would allocate for each string.

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <string_view>

namespace trpc::internal {

enum class WireType : uint8_t { kVarint = 0, kFixed64 = 1, kBytes = 2, kFixed32 = 5 };

// Advances `at`. False if the varint is cut off or longer than ten bytes.
[[gnu::always_inline]] inline bool ReadVarint(const char*& at, const char* end, uint64_t& value) {
  if (at == end) [[unlikely]] {
    return false;
  }
  value = static_cast<uint8_t>(*at++);
  if (value < 0x80) [[likely]] {
    return true;
  }
  value &= 0x7f;
  for (int shift = 7; shift < 64 && at != end; shift += 7) {
    const uint64_t byte = static_cast<uint8_t>(*at++);
    value |= (byte & 0x7f) << shift;
    if (byte < 0x80) return true;
  }
  return false;
}

// Calls on_number(field, value) or on_bytes(field, bytes) for each field of `message`. Numbers are cut to 32 bits, as
// protobuf cuts them. False if the message is malformed, or once on_bytes returns false.
template <typename OnNumber, typename OnBytes>
[[gnu::always_inline]] inline bool ReadFields(std::string_view message, OnNumber on_number, OnBytes on_bytes) {
  const char* at = message.data();
  const char* const end = at + message.size();
  while (at != end) {
    uint64_t tag = 0;
    if (!ReadVarint(at, end, tag) || tag < 8 || tag > UINT32_MAX) [[unlikely]] {
      return false;
    }
    const auto field = static_cast<uint32_t>(tag >> 3);
    const auto type = static_cast<WireType>(tag & 7);
    uint64_t value = 0;
    if (type == WireType::kVarint) {
      if (!ReadVarint(at, end, value)) return false;
      on_number(field, static_cast<uint32_t>(value));
    } else if (type == WireType::kBytes) {
      if (!ReadVarint(at, end, value) || value > static_cast<size_t>(end - at)) return false;
      if (!on_bytes(field, std::string_view(at, value))) return false;
      at += value;
    } else {
      const ptrdiff_t size = type == WireType::kFixed64 ? 8 : 4;
      if ((type != WireType::kFixed64 && type != WireType::kFixed32) || size > end - at) return false;
      at += size;
    }
  }
  return true;
}

// Writes fields numbered below 16 into memory that the caller has made large enough. Zero and empty are left out.
class FieldWriter {
 public:
  explicit FieldWriter(char* at) : at_(at) {}

  static constexpr size_t SizeOfNested(size_t size) { return 1 + SizeOfVarint(size) + size; }
  static constexpr size_t SizeOf(std::string_view bytes) { return bytes.empty() ? 0 : SizeOfNested(bytes.size()); }
  static constexpr size_t SizeOfSigned(int32_t value) { return value == 0 ? 0 : 1 + SizeOfVarint(Widen(value)); }

  void Number(uint32_t field, uint64_t value) {
    if (value != 0) Put(field, WireType::kVarint, value);
  }
  void Signed(uint32_t field, int32_t value) { Number(field, Widen(value)); }
  void Bytes(uint32_t field, std::string_view bytes) {
    if (bytes.empty()) return;
    Put(field, WireType::kBytes, bytes.size());
    std::memcpy(at_, bytes.data(), bytes.size());
    at_ += bytes.size();
  }
  // A true bool, whose field may have any number.
  void Flag(uint32_t field) {
    PutVarint(field << 3 | static_cast<uint32_t>(WireType::kVarint));
    PutVarint(1);
  }
  // Starts a message, even an empty one, whose `size` bytes of fields come next.
  void Nested(uint32_t field, size_t size) { Put(field, WireType::kBytes, size); }

  char* end() const { return at_; }

 private:
  static constexpr uint64_t Widen(int32_t value) { return static_cast<uint64_t>(int64_t{value}); }
  static constexpr size_t SizeOfVarint(uint64_t value) {
    return (static_cast<size_t>(std::bit_width(value | 1)) + 6) / 7;
  }

  void Put(uint32_t field, WireType type, uint64_t value) {
    *at_++ = static_cast<char>(field << 3 | static_cast<uint32_t>(type));
    PutVarint(value);
  }
  [[gnu::always_inline]] void PutVarint(uint64_t value) {
    for (; value >= 0x80; value >>= 7) *at_++ = static_cast<char>(value | 0x80);
    *at_++ = static_cast<char>(value);
  }

  char* at_;
};

}  // namespace trpc::internal
