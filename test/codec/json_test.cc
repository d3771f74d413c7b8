// The direct JSON path against protobuf's library, on seeded random messages and texts.

#include <fmt/core.h>
#include <google/protobuf/compiler/parser.h>
#include <google/protobuf/descriptor.pb.h>
#include <google/protobuf/dynamic_message.h>
#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/message_differencer.h>
#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <boost/locale/utf.hpp>
#include <cstdint>
#include <iterator>
#include <memory>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "trpc/codec/body.h"
#include "trpc/codec/internal/direct_json.h"

namespace trpc {
namespace {

namespace pb = google::protobuf;
using Field = pb::FieldDescriptor;

constexpr std::string_view kProto3 = R"(syntax = "proto3";
  enum Color { option allow_alias = true; NONE = 0; RED = 1; CRIMSON = 1; DARK = -5; }
  message Scalars { int32 i32 = 1; sint64 s64 = 2; fixed32 f32 = 3; uint64 u64 = 4; bool is_on = 5; string text = 6;
                    bytes data = 7; Color color = 8; string renamed = 9 [json_name = "other"]; }
  message Reals { float single = 1; double wide = 2; }
  message Lists { repeated int64 longs = 1; repeated string texts = 2; repeated Color colors = 3;
                  repeated Reals reals = 4; repeated bytes datas = 5; repeated bool flags = 6; }
  message Maps { map<string, int32> counts = 1; map<int64, string> names = 2; map<bool, Color> colors = 3;
                 map<string, Reals> reals = 4; }
  message Choices { oneof first { int32 number = 1; Reals reals = 2; } string between = 3; optional int32 maybe = 4;
                    oneof last { string text = 5; Color color = 6; Lists lists = 7; } Reals tail = 8; }
  message Shuffled { int32 late = 9; Reals reals = 5; int32 early = 1; }
  message Tree { Scalars leaf = 1; repeated Tree children = 2; Tree next = 3; Choices choices = 4; Maps maps = 5; })";
constexpr std::string_view kProto2 = R"(syntax = "proto2";
  enum Size { SMALL = 3; LARGE = 4; }
  message Old { required int32 id = 1; optional string name = 2 [default = "x"]; repeated Size sizes = 3;
                optional Old next = 4; })";

// What a text is made of: sound, lenient and broken.
// clang-format off
constexpr auto kNumbers = std::to_array<std::string_view>({
    "0", "1", "-1", "-5", "3", "7", "-0", "-0.0", "0.0", "01", "+1", "1.", ".5", "1.0", "1.5", "0.1", "1e2", "1E+2", "1e-2",
    "1e", "-", "0x10", "16777216", "16777217", "2147483647", "2147483648", "-2147483648", "-2147483649", "4294967295",
    "4294967296", "9007199254740993", "9223372036854775807", "9223372036854775808", "-9223372036854775808",
    "-9223372036854775809", "18446744073709551615", "18446744073709551616", "3.4028235e38", "3.4028236e38", "1e39",
    "1e-40", "1e-46", "1e308", "1e999", "1e-310", "1e-999", "1.00000005960464477539062500000001", "NaN", "Infinity"});
constexpr auto kStrings = std::to_array<std::string_view>({
    "", "a", "RED", "CRIMSON", "red", "DARK", "LARGE", "BLUE", "true", " 1", "YQ==", "YQ", "YR==", "YQ= =", "-_-_", "+/+/",
    "<é>", "😀", R"(\n\"\\\/\b\f\r\t)", R"(\u0000\u00e9)", R"(\ud83d\ude00)", R"(\ud83d)", R"(\ude00)", R"(\uffff)", R"(\u12)",
    R"(\u+123)", R"(\v)", R"(\x)", "\t", "\x7f", "\xff", "\xc0\x80", "\xed\xa0\x80", "\xef\xbf\xbe", "\xf4\x90\x80\x80"});
constexpr auto kOthers = std::to_array<std::string_view>({
    "null", "true", "false", "True", "nullx", "[]", "{}", "[null]", "[[1]]", "[1,]", R"({"":1})", R"({"a":1,"a":2})",
    R"({"a":null})", "{a:1}", "'a'"});
// clang-format on

class JsonTest : public testing::Test {
 protected:
  JsonTest() {
    for (const std::string_view text : {kProto3, kProto2}) {
      pb::io::ArrayInputStream input(text.data(), static_cast<int>(text.size()));
      pb::io::Tokenizer tokenizer(&input, nullptr);
      pb::FileDescriptorProto source;
      pb::compiler::Parser().Parse(&tokenizer, &source);
      source.set_name(std::to_string(text.size()));
      const pb::FileDescriptor& file = *pool_.BuildFile(source);
      for (int index = 0; index < file.message_type_count(); ++index) types_.push_back(file.message_type(index));
    }
  }

  std::unique_ptr<pb::Message> New(const pb::Descriptor* type) {
    return std::unique_ptr<pb::Message>(factory_.GetPrototype(type)->New());
  }
  size_t Below(size_t limit) { return random_() % limit; }
  template <typename List>
  List::value_type OneOf(const List& list) {
    return list[Below(list.size())];
  }

  std::string AnyValue() {
    if (Below(3) == 0) return std::string(OneOf(kOthers));
    if (Below(2) == 0) return std::string(OneOf(kNumbers));
    return fmt::format("\"{}\"", Below(2) == 0 ? OneOf(kNumbers) : OneOf(kStrings));
  }

  // Mostly one that fits.
  std::string ValueOf(const Field& field, int depth) {
    if (Below(10) == 0) return AnyValue();
    const uint64_t bits = random_();
    switch (field.cpp_type()) {
      case Field::CPPTYPE_MESSAGE:
        return ObjectOf(*field.message_type(), depth + 1);
      case Field::CPPTYPE_BOOL:
        return bits % 2 == 0 ? "true" : "false";
      case Field::CPPTYPE_ENUM:
        return fmt::format("\"{}\"", field.enum_type()->value(static_cast<int>(bits % 2))->name());
      case Field::CPPTYPE_STRING:
        return fmt::format("\"{}\"", Below(2) == 0 ? "YWJj" : OneOf(kStrings));
      case Field::CPPTYPE_FLOAT:
      case Field::CPPTYPE_DOUBLE:
        if (Below(4) == 0) return fmt::format("{}", std::bit_cast<double>(bits));
        if (Below(2) == 0) return fmt::format("{}", std::bit_cast<float>(static_cast<uint32_t>(bits)));
        return Below(2) == 0 ? std::string(OneOf(kNumbers)) : fmt::format("{}e{}", bits % 100'000, bits % 30);
      default:
        return Below(3) == 0 ? std::string(OneOf(kNumbers)) : std::to_string(bits >> (33 + Below(31)));
    }
  }

  std::string AllOf(const Field& field, int depth) {
    std::string list;
    for (size_t left = Below(3); left > 0; --left) {
      if (field.is_map()) {
        const std::string key = ValueOf(*field.message_type()->map_key(), depth);
        list += key.starts_with('"') ? key + ":" : fmt::format("\"{}\":", key);
      }
      list += ValueOf(field.is_map() ? *field.message_type()->map_value() : field, depth) + (left > 1 ? "," : "");
    }
    return field.is_map() ? "{" + list + "}" : "[" + list + "]";
  }

  std::string ObjectOf(const pb::Descriptor& type, int depth = 0) {
    std::string members;
    for (size_t left = depth < 3 ? Below(4) : 0; left > 0; --left) {
      const Field& field = *type.field(static_cast<int>(Below(type.field_count())));
      const bool known = Below(10) != 0;
      const std::string_view name = Below(2) == 0 ? field.name() : field.json_name();
      members += fmt::format("\"{}\"{}", known ? name : OneOf(kStrings), Below(4) == 0 ? " :\r\n\t" : ":");
      members += field.is_repeated() && Below(10) != 0 ? AllOf(field, depth) : ValueOf(field, depth);
      if (left > 1) members += ',';
    }
    return "{" + members + "}";
  }

  std::string TextOf(const pb::Descriptor& type) {
    constexpr std::string_view kNoise = "{}[],:\"\\ \v0-e.";
    std::string text = ObjectOf(type);
    if (Below(8) == 0) text.replace(Below(text.size() + 1), Below(2), Below(2), OneOf(kNoise));
    return text;
  }

  static bool LibraryReads(const std::string& text, pb::Message& message) {
    pb::util::JsonParseOptions options;
    options.ignore_unknown_fields = true;
    return pb::util::JsonStringToMessage(text, &message, options).ok();
  }

  // Whether the direct path took the message.
  static bool ExpectSameText(const pb::Message& message) {
    Buffer direct;
    if (!internal::WriteJsonDirectly(message, direct)) return false;
    pb::util::JsonPrintOptions options;
    options.preserve_proto_field_names = true;
#if GOOGLE_PROTOBUF_VERSION >= 5026000
    options.always_print_fields_with_no_presence = true;
#else
    options.always_print_primitive_fields = true;
#endif
    std::string expected;
    EXPECT_TRUE(pb::util::MessageToJsonString(message, &expected, options).ok());
    EXPECT_TRUE(direct == expected) << direct.ToString().substr(0, 500) << "\n" << expected.substr(0, 500);
    return true;
  }

  std::mt19937_64 random_{static_cast<uint64_t>(GTEST_FLAG_GET(random_seed))};
  pb::DescriptorPool pool_;
  pb::DynamicMessageFactory factory_;
  std::vector<const pb::Descriptor*> types_;
};

TEST_F(JsonTest, DirectPathGivesTheLibrarysResultsOrGivesUp) {
  constexpr int kRounds = 5000;
  int read = 0;
  int written = 0;
  for (int round = 0; round < kRounds && !HasFailure(); ++round) {
    const pb::Descriptor* const type = OneOf(types_);
    const std::string text = TextOf(*type);
    SCOPED_TRACE(text);
    const std::unique_ptr<pb::Message> expected = New(type);
    const std::unique_ptr<pb::Message> direct = New(type);
    const bool valid = LibraryReads(text, *expected);
    if (internal::ReadJsonDirectly(text, *direct)) {
      ++read;
      EXPECT_TRUE(valid);
      EXPECT_TRUE(pb::util::MessageDifferencer::Equals(*direct, *expected)) << direct->DebugString() << "is not\n"
                                                                            << expected->DebugString();
    }
    EXPECT_LE(direct->ByteSizeLong(), valid ? expected->ByteSizeLong() : 0);
    if (valid && expected->IsInitialized() && ExpectSameText(*expected)) ++written;
  }
  EXPECT_GT(read, kRounds / 3);
  EXPECT_GT(written, kRounds / 3);
}

TEST_F(JsonTest, EveryCharacterIsWrittenAsTheLibraryWritesIt) {
  std::string text;
  for (uint32_t point = 0; point <= 0x10ffff; point += point < 0x20000 || point >> 8 == 0xe00 ? 1 : 0x100) {
    if (boost::locale::utf::is_valid_codepoint(point)) {
      boost::locale::utf::utf_traits<char>::encode(point, std::back_inserter(text));
    }
  }
  const std::unique_ptr<pb::Message> message = New(types_.front());
  message->GetReflection()->SetString(message.get(), types_.front()->FindFieldByName("text"), text);
  EXPECT_TRUE(ExpectSameText(*message));
}

TEST_F(JsonTest, ByteOrderMarkIsSkippedAndEndlessNestingRefused) {
  const auto read = [this](const std::string& text) {
    Buffer body(text);
    BodyFormat format{.content_type = ContentType::kJson};
    const std::unique_ptr<pb::Message> message = New(types_.front());
    return ReadBody(body, format, text.size(), *message).ok() ? message->ShortDebugString() : "refused";
  };
  EXPECT_TRUE(read("\xef\xbb\xbf{\"i32\": 5}\r\n").ends_with("i32: 5"));
  EXPECT_EQ(read("{\"x\":" + std::string(200'000, '[')), "refused");
}

}  // namespace
}  // namespace trpc
