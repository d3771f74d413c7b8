#include "trpc/codec/http/internal/events.h"

#include <absl/strings/escaping.h>
#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "trpc/codec/http/internal/errors.h"
#include "trpc/codec/internal/flatten.h"

namespace trpc::internal {
namespace {

bool EndsLine(char c) { return c == '\r' || c == '\n'; }

}  // namespace

Buffer MessageEvent(Buffer& message, ContentType content_type) {
  const std::string_view bytes = Flatten(message);
  Buffer event("data: ");
  if (content_type != ContentType::kJson) {
    event.Append(absl::Base64Escape({bytes.data(), bytes.size()}));
  } else if (std::ranges::none_of(bytes, EndsLine)) {
    event.Append(std::move(message));
  } else {
    // From a raw handler. In JSON a line break is only ever white space.
    std::string line(bytes);
    std::ranges::replace_if(line, EndsLine, ' ');
    event.Append(line);
  }
  event.Append("\n\n");
  return event;
}

Buffer LastEvent(const Status& status, const Metadata& trailers) {
  // Without data, other readers of events do not see it.
  if (status.ok() && trailers.empty()) return Buffer("event: end\n\n");
  return Buffer(fmt::format("event: {}\ndata: {}\n\n", status.ok() ? "end" : "error", StatusToJson(status, trailers)));
}

Result<bool> EventReader::Read(std::string_view& text, Frame& frame) {
  if (std::exchange(after_carriage_return_, false) && text.starts_with('\n')) text.remove_prefix(1);
  const auto size = static_cast<size_t>(std::ranges::find_if(text, EndsLine) - text.begin());
  // Room for base64, and for a last event however small the messages are.
  constexpr size_t kAllowance = size_t{512} << 10;
  if (buffered() + size > max_message_size_ + max_message_size_ / 3 + kAllowance) {
    return Status(StatusCode::kResourceExhausted, "an event is over max_packet_size");
  }
  line_.append(text.substr(0, size));
  text.remove_prefix(size);
  if (text.empty()) return false;
  after_carriage_return_ = text[0] == '\r';
  text.remove_prefix(1);
  if (line_.empty()) return Dispatch(frame);
  ReadField();
  line_.clear();
  return false;
}

void EventReader::ReadField() {
  const std::string_view field = std::string_view(line_).substr(0, line_.find(':'));
  std::string_view value = std::string_view(line_).substr(std::min(field.size() + 1, line_.size()));
  if (value.starts_with(' ')) value.remove_prefix(1);
  if (field == "event") name_ = value;
  if (field == "data") data_.append(value) += '\n';
}

Result<bool> EventReader::Dispatch(Frame& frame) {
  const std::string name = std::exchange(name_, {});
  std::string data = std::exchange(data_, {});
  if (name == "end" || name == "error") {
    std::optional<Status> status = data.empty() ? Status() : StatusFromJson(data, frame.trailers);
    if (!status || status->ok() != (name == "end")) {
      return Status(StatusCode::kInternal, fmt::format("the stream's \"{}\" event has no fitting status", name));
    }
    frame.kind = Frame::Kind::kClose;
    frame.status = *std::move(status);
    return true;
  }
  if (data.empty() || (!name.empty() && name != "message")) return false;
  data.pop_back();
  if (content_type_ != ContentType::kJson && !absl::Base64Unescape(std::string(data), &data)) {
    return Status(StatusCode::kInternal, "an event's data is not base64");
  }
  if (data.size() > max_message_size_)
    return Status(StatusCode::kResourceExhausted, "an event is over max_packet_size");
  frame.kind = Frame::Kind::kData;
  frame.format.content_type = content_type_;
  frame.body.Append(data);
  return true;
}

}  // namespace trpc::internal
