#pragma once

#include <google/protobuf/text_format.h>

#include "mirror.pb.h"
#include "trpc/runtime/check.h"

namespace trpc::test {

// A note with each kind of field.
inline Note FullNote() {
  Note note;
  const bool parsed = google::protobuf::TextFormat::ParseFromString(
      R"(id: 7 payload: "\0\377abc" count: 2 text: "t\303\251xt \"\n" flag: false moods: [LOUD, CALM]
         numbers: [1.5, -1e300, inf] by_name { key: "k" value: -3 } by_number { key: 1 value { ratio: 0.25 } }
         inner_notes { mask: 9 } reply_to { id: 18446744073709551615 })",
      &note);
  TRPC_CHECK(parsed, "the note does not match mirror.proto");
  return note;
}

}  // namespace trpc::test
