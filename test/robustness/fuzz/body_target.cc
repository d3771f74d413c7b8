// The input's first byte is a format, and the rest a body in it.

#include <google/protobuf/util/json_util.h>
#include <google/protobuf/util/message_differencer.h>

#include "test/robustness/fuzz/notes.h"
#include "test/robustness/fuzz/target.h"
#include "trpc/codec/body.h"
#include "trpc/codec/compression.h"

namespace trpc::test {
namespace {

constexpr int kFormats = 32;
constexpr size_t kMaxSize = 64 << 10;

BodyFormat FormatOf(uint8_t choice) {
  return {.content_type = (choice & 8) != 0 ? ContentType::kJson : ContentType::kProtobuf,
          .compression = static_cast<Compression>(choice & 7),
          .framed = (choice & 16) != 0};
}

// As a body that came in two reads.
Buffer InTwoPieces(std::string_view bytes, size_t cut) {
  cut %= bytes.size() + 1;
  Buffer buffer(bytes.substr(0, cut));
  buffer.Link(Buffer(bytes.substr(cut)));
  return buffer;
}

bool Same(const Note& left, const Note& right) {
  google::protobuf::util::DefaultFieldComparator comparator;
  comparator.set_treat_nan_as_equal(true);
  google::protobuf::util::MessageDifferencer differencer;
  differencer.set_field_comparator(&comparator);
  return differencer.Compare(left, right);
}

class BodyTarget final : public FuzzTarget {
 public:
  std::vector<std::string> Seeds() override {
    std::vector<std::string> seeds;
    for (uint8_t choice = 0; choice < kFormats; ++choice) {
      Buffer body;
      if (WriteBody(FullNote(), FormatOf(choice), body).ok())
        seeds.push_back(static_cast<char>(choice) + body.ToString());
    }
    return seeds;
  }

  void Run(std::string_view input) override {
    const auto choice = static_cast<uint8_t>(input[0]);
    input.remove_prefix(1);
    const size_t cut = choice / kFormats * 11;
    BodyFormat format = FormatOf(choice);
    Buffer body = InTwoPieces(input, cut);
    Note note;
    const bool read = ReadBody(body, format, kMaxSize, note).ok();
    if (read && format.content_type == ContentType::kJson && format.compression == Compression::kNone &&
        !input.empty()) {
      google::protobuf::util::JsonParseOptions options;
      options.ignore_unknown_fields = true;
      // Only ours skips a byte order mark.
      const std::string_view json = input.substr(input.starts_with("\xef\xbb\xbf") ? 3 : 0);
      Note expected;
      TRPC_CHECK(google::protobuf::util::JsonStringToMessage(json, &expected, options).ok() && Same(note, expected),
                 "JSON was read otherwise than protobuf reads it");
    }
    if (Buffer written; read) std::ignore = WriteBody(note, format, written);

    body = InTwoPieces(input, cut);
    TRPC_CHECK(Compress(body, format).ok() && Decompress(body, format, kMaxSize).ok() && body == input,
               "compression did not give the bytes back");
  }
};

}  // namespace

std::unique_ptr<FuzzTarget> NewBodyTarget() { return std::make_unique<BodyTarget>(); }

}  // namespace trpc::test
