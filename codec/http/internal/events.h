#pragma once

// A server's stream as server-sent events. Each message is an unnamed event: JSON as it is, anything else in base64.
// The last event is named "end" or "error".

#include <cstddef>
#include <string>
#include <string_view>

#include "trpc/codec/frame.h"
#include "trpc/runtime/buffer.h"
#include "trpc/runtime/result.h"

namespace trpc::internal {

Buffer MessageEvent(Buffer& message, ContentType content_type);
Buffer LastEvent(const Status& status, const Metadata& trailers);

class EventReader {
 public:
  EventReader(ContentType content_type, size_t max_message_size)
      : content_type_(content_type), max_message_size_(max_message_size) {}

  // Reads from the start of `text` up to the end of a line. Whether that has made `frame` a kData or a kClose.
  Result<bool> Read(std::string_view& text, Frame& frame);
  size_t buffered() const { return line_.size() + data_.size(); }

 private:
  void ReadField();
  Result<bool> Dispatch(Frame& frame);

  const ContentType content_type_;
  const size_t max_message_size_;
  std::string line_;
  std::string name_;
  std::string data_;  // Each line of it, and a line feed.
  bool after_carriage_return_ = false;
};

}  // namespace trpc::internal
