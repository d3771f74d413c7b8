#include "trpc/codec/internal/direct_json.h"

#include <absl/container/flat_hash_set.h>
#include <absl/strings/escaping.h>
#include <google/protobuf/descriptor.h>
#include <google/protobuf/message.h>
#include <google/protobuf/unknown_field_set.h>

#include <array>
#include <bitset>
#include <charconv>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <utility>

#include "trpc/codec/internal/decimal.h"
#include "trpc/codec/internal/json_text.h"

namespace trpc::internal {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::EnumValueDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;
using Field = google::protobuf::FieldDescriptor;

constexpr int kDeepest = 24;
constexpr int kMostFields = 512;
// In place of an element's index.
constexpr int kSingular = -1;

template <typename Type>
bool IsWellKnown(const Type& type) {
  return std::string_view(type.full_name().data(), type.full_name().size()).starts_with("google.protobuf.");
}

bool IsOrdinary(const Descriptor& type) {
  return type.extension_range_count() == 0 && type.field_count() <= kMostFields && !IsWellKnown(type);
}

bool IsOrdinary(const Field& field) {
  return field.type() != Field::TYPE_GROUP && (field.type() != Field::TYPE_ENUM || !IsWellKnown(*field.enum_type()));
}

template <std::floating_point Real>
bool IsOrdinary(Real number) {
  return std::isnormal(number) || (number == 0 && !std::signbit(number));
}

class Writer {
 public:
  explicit Writer(std::string& json) : json_(json) {}

  bool WriteMessage(const Message& message, int depth) {
    const Descriptor& type = *message.GetDescriptor();
    if (depth > kDeepest || !IsOrdinary(type)) return false;
    const Reflection& reflection = *message.GetReflection();
    // They may hold values of known fields, such as numbers that a closed enum lacks.
    if (!reflection.GetUnknownFields(message).empty()) return false;
    json_ += '{';
    bool after_oneof = false;
    for (int index = 0; index < type.field_count(); ++index) {
      const Field& field = *type.field(index);
      // Some releases of the library go by the fields' numbers. Others go by their places, with a oneof's scalars last.
      if (!IsOrdinary(field) || (index > 0 && field.number() < type.field(index - 1)->number())) return false;
      if (field.has_presence() && !reflection.HasField(message, &field)) {
        // Releases of the library differ on proto2's other fields.
        if (field.containing_oneof() == nullptr && field.message_type() == nullptr) return false;
        continue;
      }
      const bool in_oneof = field.containing_oneof() != nullptr && field.message_type() == nullptr;
      if (std::exchange(after_oneof, in_oneof) && !in_oneof) return false;
      Separate();
      json_ += '"';
      json_.append(field.name().data(), field.name().size()).append("\":");
      if (!(field.is_repeated() ? WriteAll(message, reflection, field, depth)
                                : WriteValue(message, reflection, field, kSingular, depth))) {
        return false;
      }
    }
    json_ += '}';
    return true;
  }

 private:
  void Separate() {
    if (json_.back() != '{' && json_.back() != '[') json_ += ',';
  }

  // `reflection` is the message's. It is handed down because each GetReflection passes through a call_once.
  bool WriteAll(const Message& message, const Reflection& reflection, const Field& field, int depth) {
    json_ += field.is_map() ? '{' : '[';
    for (int index = 0, size = reflection.FieldSize(message, &field); index < size; ++index) {
      Separate();
      if (!(field.is_map() ? WriteEntry(reflection.GetRepeatedMessage(message, &field, index), depth + 1)
                           : WriteValue(message, reflection, field, index, depth))) {
        return false;
      }
    }
    json_ += field.is_map() ? '}' : ']';
    return true;
  }

  bool WriteEntry(const Message& entry, int depth) {
    const Descriptor& type = *entry.GetDescriptor();
    const Reflection& reflection = *entry.GetReflection();
    const size_t start = json_.size();
    if (!IsOrdinary(*type.map_value()) || !WriteValue(entry, reflection, *type.map_key(), kSingular, depth))
      return false;
    if (std::string_view(json_).substr(start) == R"("")") return false;
    if (json_[start] != '"') json_.insert(start, 1, '"') += '"';
    json_ += ':';
    return WriteValue(entry, reflection, *type.map_value(), kSingular, depth);
  }

  bool WriteValue(const Message& message, const Reflection& reflection, const Field& field, int index, int depth) {
    const auto get = [&](auto singular, auto repeated) {
      return index == kSingular ? (reflection.*singular)(message, &field)
                                : (reflection.*repeated)(message, &field, index);
    };
    switch (field.cpp_type()) {
      case Field::CPPTYPE_INT32:
        return WriteNumber(get(&Reflection::GetInt32, &Reflection::GetRepeatedInt32));
      case Field::CPPTYPE_UINT32:
        return WriteNumber(get(&Reflection::GetUInt32, &Reflection::GetRepeatedUInt32));
      case Field::CPPTYPE_INT64:
        return WriteNumber(get(&Reflection::GetInt64, &Reflection::GetRepeatedInt64));
      case Field::CPPTYPE_UINT64:
        return WriteNumber(get(&Reflection::GetUInt64, &Reflection::GetRepeatedUInt64));
      case Field::CPPTYPE_FLOAT:
        return WriteReal(get(&Reflection::GetFloat, &Reflection::GetRepeatedFloat));
      case Field::CPPTYPE_DOUBLE:
        return WriteReal(get(&Reflection::GetDouble, &Reflection::GetRepeatedDouble));
      case Field::CPPTYPE_BOOL:
        json_ += get(&Reflection::GetBool, &Reflection::GetRepeatedBool) ? "true" : "false";
        return true;
      case Field::CPPTYPE_ENUM: {
        const EnumValueDescriptor* value =
            field.enum_type()->FindValueByNumber(get(&Reflection::GetEnumValue, &Reflection::GetRepeatedEnumValue));
        return value != nullptr && AppendJsonString({value->name().data(), value->name().size()}, json_);
      }
      case Field::CPPTYPE_STRING: {
        std::string scratch;
        const std::string& text = index == kSingular
                                      ? reflection.GetStringReference(message, &field, &scratch)
                                      : reflection.GetRepeatedStringReference(message, &field, index, &scratch);
        return field.type() == Field::TYPE_BYTES ? AppendJsonString(absl::Base64Escape(text), json_)
                                                 : AppendJsonString(text, json_);
      }
      case Field::CPPTYPE_MESSAGE:
        return WriteMessage(index == kSingular ? reflection.GetMessage(message, &field)
                                               : reflection.GetRepeatedMessage(message, &field, index),
                            depth + 1);
    }
    return false;
  }

  template <typename Number>
  bool WriteNumber(Number number) {
    // JavaScript cannot hold these as numbers.
    constexpr bool kQuoted = sizeof(Number) == 8;
    std::array<char, 32> digits;
    if (kQuoted) json_ += '"';
    json_.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr);
    if (kQuoted) json_ += '"';
    return true;
  }

  // With the digits that the type always keeps if those give the number back, and otherwise with all that it can need.
  template <typename Real>
  bool WriteReal(Real number) {
    if (!IsOrdinary(number)) return false;
    std::array<char, 32> digits;
    const auto print = [&](int precision) {
      return std::to_chars(digits.begin(), digits.end(), number, std::chars_format::general, precision).ptr;
    };
    char* end = print(std::numeric_limits<Real>::digits10);
    Real read_back = 0;
    std::from_chars(digits.data(), end, read_back);
    if (read_back != number) end = print(std::numeric_limits<Real>::max_digits10);
    json_.append(digits.data(), end);
    return true;
  }

  std::string& json_;
};

// Null for an unknown key, and nothing for one that the library might read otherwise.
std::optional<const Field*> FindField(const Descriptor& type, const std::string& key) {
  const Field* const named = type.FindFieldByName(key);
  if (named != nullptr && named->json_name() == key) return named;
  for (int index = 0; index < type.field_count(); ++index) {
    if (type.field(index)->json_name() == key)
      return named == nullptr ? std::optional(type.field(index)) : std::nullopt;
  }
  const bool unclear =
      named == nullptr && (key.empty() || key[0] == '[' || type.FindFieldByCamelcaseName(key) != nullptr);
  return unclear ? std::nullopt : std::optional(named);
}

class Reader {
 public:
  explicit Reader(std::string_view json) : json_(json) {}

  bool Read(Message& message) { return ReadMessage(message, 0) && json_.AtEnd() && message.IsInitialized(); }

 private:
  bool ReadMessage(Message& message, int depth) {
    const Descriptor& type = *message.GetDescriptor();
    if (depth > kDeepest || !IsOrdinary(type)) return false;
    const Reflection& reflection = *message.GetReflection();
    std::bitset<kMostFields> seen;
    return json_.TakeObject([&](const std::string& key) {
      const std::optional<const Field*> found = FindField(type, key);
      if (!found) return false;
      const Field* const field = *found;
      if (field == nullptr) return json_.SkipValue(kDeepest - depth);
      const auto index = static_cast<size_t>(field->index());
      const auto* const oneof = field->real_containing_oneof();
      if (seen[index] || !IsOrdinary(*field) || (oneof != nullptr && reflection.HasOneof(message, oneof))) {
        return false;
      }
      seen[index] = true;
      if (json_.TakeWord("null")) return field->message_type() == nullptr || !IsWellKnown(*field->message_type());
      if (field->is_map()) return ReadMap(message, *field, depth + 1);
      if (!field->is_repeated()) return ReadValue(message, reflection, *field, depth);
      return json_.TakeArray([&] { return ReadValue(message, reflection, *field, depth); });
    });
  }

  bool ReadMap(Message& message, const Field& field, int depth) {
    const Field& key_field = *field.message_type()->map_key();
    const Field& value_field = *field.message_type()->map_value();
    if (key_field.type() != Field::TYPE_STRING || !IsOrdinary(value_field)) return false;
    absl::flat_hash_set<std::string> keys;
    return json_.TakeObject([&](const std::string& key) {
      Message& entry = *message.GetReflection()->AddMessage(&message, &field);
      const Reflection& reflection = *entry.GetReflection();
      reflection.SetString(&entry, &key_field, key);
      return !key.empty() && keys.insert(key).second && ReadValue(entry, reflection, value_field, depth);
    });
  }

  bool ReadValue(Message& message, const Reflection& reflection, const Field& field, int depth) {
    const auto store = [&](auto value, auto set, auto add) {
      if (value) (reflection.*(field.is_repeated() ? add : set))(&message, &field, *value);
      return value.has_value();
    };
    switch (field.cpp_type()) {
      case Field::CPPTYPE_INT32:
        return store(TakeNumber<int32_t>(), &Reflection::SetInt32, &Reflection::AddInt32);
      case Field::CPPTYPE_UINT32:
        return store(TakeNumber<uint32_t>(), &Reflection::SetUInt32, &Reflection::AddUInt32);
      case Field::CPPTYPE_INT64:
        return store(TakeNumber<int64_t>(), &Reflection::SetInt64, &Reflection::AddInt64);
      case Field::CPPTYPE_UINT64:
        return store(TakeNumber<uint64_t>(), &Reflection::SetUInt64, &Reflection::AddUInt64);
      case Field::CPPTYPE_FLOAT:
        return store(TakeReal<float>(), &Reflection::SetFloat, &Reflection::AddFloat);
      case Field::CPPTYPE_DOUBLE:
        return store(TakeReal<double>(), &Reflection::SetDouble, &Reflection::AddDouble);
      case Field::CPPTYPE_BOOL:
        return store(TakeBool(), &Reflection::SetBool, &Reflection::AddBool);
      case Field::CPPTYPE_ENUM:
        return store(TakeEnum(field), &Reflection::SetEnumValue, &Reflection::AddEnumValue);
      case Field::CPPTYPE_STRING: {
        std::string text;
        if (!json_.TakeString(text) || (field.type() == Field::TYPE_BYTES && !DecodeBase64(text))) return false;
        field.is_repeated() ? reflection.AddString(&message, &field, std::move(text))
                            : reflection.SetString(&message, &field, std::move(text));
        return true;
      }
      case Field::CPPTYPE_MESSAGE:
        return ReadMessage(field.is_repeated() ? *reflection.AddMessage(&message, &field)
                                               : *reflection.MutableMessage(&message, &field),
                           depth + 1);
    }
    return false;
  }

  static bool DecodeBase64(std::string& text) {
    const std::string encoded = std::exchange(text, {});
    return absl::Base64Unescape(encoded, &text) && absl::Base64Escape(text) == encoded;
  }

  // The library reads a double and rounds that, and refuses an integer that the type cannot hold exactly.
  template <typename Real>
  std::optional<Real> TakeReal() {
    const std::string_view text = json_.TakeNumber();
    const std::optional<double> number = ParseDecimal<double>(text);
    const bool integer = text.find_first_of(".eE") == std::string_view::npos;
    const double limit =
        integer ? std::ldexp(1.0, std::numeric_limits<Real>::digits) : std::numeric_limits<Real>::max();
    if (!number || std::abs(*number) >= limit || !IsOrdinary(static_cast<Real>(*number))) return std::nullopt;
    return static_cast<Real>(*number);
  }

  template <typename Number>
  std::optional<Number> TakeNumber() {
    std::string quoted;
    if (json_.Peek() == '"' &&
        (!json_.TakeString(quoted) || quoted.empty() || JsonScanner(quoted).TakeNumber() != quoted)) {
      return std::nullopt;
    }
    return ParseDecimal<Number>(quoted.empty() ? json_.TakeNumber() : quoted);
  }

  std::optional<bool> TakeBool() {
    if (json_.TakeWord("true")) return true;
    return json_.TakeWord("false") ? std::optional(false) : std::nullopt;
  }

  std::optional<int> TakeEnum(const Field& field) {
    const EnumValueDescriptor* value = nullptr;
    if (std::string name; json_.Peek() == '"') {
      if (json_.TakeString(name)) value = field.enum_type()->FindValueByName(name);
    } else if (const std::optional<int32_t> number = TakeNumber<int32_t>()) {
      value = field.enum_type()->FindValueByNumber(*number);
    }
    return value != nullptr ? std::optional(value->number()) : std::nullopt;
  }

  JsonScanner json_;
};

}  // namespace

bool WriteJsonDirectly(const Message& message, Buffer& body) {
  constexpr size_t kUsualSize = 500;
  std::string json;
  json.reserve(kUsualSize);
  if (!Writer(json).WriteMessage(message, 0)) return false;
  body.Append(json);
  return true;
}

bool ReadJsonDirectly(std::string_view json, Message& message) {
  if (Reader(json).Read(message)) return true;
  message.Clear();
  return false;
}

}  // namespace trpc::internal
