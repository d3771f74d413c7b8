#include "trpc/internal/observe/otlp.h"

#include <array>
#include <bit>
#include <boost/endian/conversion.hpp>

#include "trpc/codec/trpc/internal/fields.h"
#include "trpc/internal/observe/clean_text.h"

namespace trpc::internal::otlp {
namespace {

// The numbers below are those of opentelemetry/proto/{collector/trace,trace,resource,common}/v1.
constexpr uint32_t kSpanAttributes = 9;

class Writer {
 public:
  explicit Writer(std::string& bytes) : bytes_(bytes) {}

  void Number(uint32_t field, uint64_t value) {
    Tag(field, WireType::kVarint);
    Varint(bytes_, value);
  }
  template <typename T>
  void Fixed(uint32_t field, T value) {
    Tag(field, sizeof value == 8 ? WireType::kFixed64 : WireType::kFixed32);
    Append(boost::endian::native_to_little(value));
  }
  template <typename... Words>
  void Id(uint32_t field, Words... words) {
    Nested(field, [&] { (Append(boost::endian::native_to_big(words)), ...); });
  }
  void Text(uint32_t field, std::string_view text, size_t max_size = kLongestText) {
    Nested(field, [&] { AppendCleanText(bytes_, text, max_size); });
  }
  // A field of whatever `write` appends.
  template <typename Write>
  void Nested(uint32_t field, Write write) {
    Tag(field, WireType::kBytes);
    bytes_.push_back(0);
    const size_t start = bytes_.size();
    write();
    const size_t size = bytes_.size() - start;
    if (size < 0x80) {
      bytes_[start - 1] = static_cast<char>(size);
      return;
    }
    std::string prefix;
    Varint(prefix, size);
    bytes_.replace(start - 1, 1, prefix);
  }

  void KeyValue(uint32_t field, std::string_view key, const Value& value) {
    Nested(field, [&] {
      Text(1, key, kLongestKey);
      Nested(2, [&] { std::visit([this](auto held) { AnyValue(held); }, value); });
    });
  }

 private:
  static void Varint(std::string& to, uint64_t value) {
    for (; value >= 0x80; value >>= 7) to.push_back(static_cast<char>(value | 0x80));
    to.push_back(static_cast<char>(value));
  }
  void Tag(uint32_t field, WireType type) { Varint(bytes_, field << 3 | static_cast<uint32_t>(type)); }
  template <typename T>
  void Append(T value) {
    bytes_.append(std::bit_cast<std::array<char, sizeof value>>(value).data(), sizeof value);
  }

  void AnyValue(std::string_view text) { Text(1, text); }
  void AnyValue(bool truth) { Number(2, truth ? 1 : 0); }
  void AnyValue(int64_t integer) { Number(3, static_cast<uint64_t>(integer)); }
  void AnyValue(double real) { Fixed(4, std::bit_cast<uint64_t>(real)); }

  std::string& bytes_;
};

std::string_view BytesField(std::string_view message, uint32_t wanted) {
  std::string_view found;
  ReadFields(
      message, [](uint32_t /*field*/, uint32_t /*value*/) {},
      [&](uint32_t field, std::string_view bytes) {
        if (field == wanted) found = bytes;
        return true;
      });
  return found;
}

}  // namespace

void AddAttribute(std::string& attributes, std::string_view key, const Value& value) {
  Writer(attributes).KeyValue(kSpanAttributes, key, value);
}

bool RemoveAttribute(std::string& attributes, std::string_view key) {
  const std::string written = CleanText(key, kLongestKey);
  size_t start = 0;
  size_t end = 0;
  const bool absent = ReadFields(
      attributes, [](uint32_t /*field*/, uint32_t /*value*/) {},
      [&](uint32_t /*field*/, std::string_view attribute) {
        start = end;
        end = static_cast<size_t>(attribute.data() - attributes.data()) + attribute.size();
        return BytesField(attribute, 1) != written;
      });
  if (!absent) attributes.erase(start, end - start);
  return !absent;
}

void AddSpan(std::string& spans, const SpanFields& span) {
  constexpr uint32_t kKnowsIfRemote = 0x100;
  constexpr uint32_t kRemote = 0x200;
  constexpr uint64_t kError = 2;
  Writer out(spans);
  out.Nested(2, [&] {
    out.Id(1, span.context.trace_id.high, span.context.trace_id.low);
    out.Id(2, span.context.span_id);
    if (!span.trace_state.empty()) out.Text(3, span.trace_state);
    if (span.parent_span_id != 0) out.Id(4, span.parent_span_id);
    out.Text(5, span.name);
    out.Number(6, static_cast<uint64_t>(span.kind));
    out.Fixed(7, span.start_unix_nanos);
    out.Fixed(8, span.end_unix_nanos);
    spans.append(span.attributes);
    if (span.dropped_attributes != 0) out.Number(10, span.dropped_attributes);
    if (span.failed) {
      out.Nested(15, [&] {
        out.Text(2, span.failure);
        out.Number(3, kError);
      });
    }
    out.Fixed(16, span.context.flags | kKnowsIfRemote | (span.remote_parent ? kRemote : 0));
  });
}

std::string ExportRequest(const std::map<std::string, std::string>& resource, std::string_view spans) {
  std::string request;
  Writer out(request);
  const auto write_resource = [&] {
    for (const auto& [key, value] : resource) out.KeyValue(1, key, std::string_view(value));
  };
  const auto write_scope_spans = [&] {
    out.Nested(1, [&] { out.Text(1, "trpc"); });
    request.append(spans);
  };
  out.Nested(1, [&] {
    out.Nested(1, write_resource);
    out.Nested(2, write_scope_spans);
  });
  return request;
}

PartialSuccess ReadExportResponse(std::string_view response) {
  const std::string_view partial = BytesField(response, 1);
  PartialSuccess read{.message = BytesField(partial, 2)};
  ReadFields(
      partial,
      [&](uint32_t field, uint32_t value) {
        if (field == 1) read.rejected_spans = value;
      },
      [](uint32_t /*field*/, std::string_view /*bytes*/) { return true; });
  return read;
}

}  // namespace trpc::internal::otlp
