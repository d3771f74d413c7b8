#pragma once

// Reads one HTTP/1.1 request or response, as its bytes arrive. A failure has the fitting HTTP status as its app_code().

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "trpc/codec/metadata.h"
#include "trpc/runtime/buffer.h"
#include "trpc/runtime/result.h"

namespace trpc::internal {

inline constexpr size_t kMaxHttpHeadSize = size_t{64} << 10;
inline constexpr size_t kMaxHttpHeaders = 256;

struct HttpHead {
  using Text = std::basic_string<char, std::char_traits<char>, PoolAllocator<char>>;

  Text verb;
  Text target;
  int status = 0;
  bool is_http10 = false;
  bool keep_alive = false;
  bool has_body = false;
  std::optional<uint64_t> content_length;
  // With their names in lower case.
  Metadata headers;
};

// A failure of HTTP's own, which `http_status` answers.
Status HttpFault(int http_status, std::string message);

class HttpReader : public Pooled {
 public:
  static std::unique_ptr<HttpReader> ForRequest();
  static std::unique_ptr<HttpReader> ForResponse(bool to_head);
  virtual ~HttpReader() = default;

  // Whether the head is now whole. Otherwise it has taken all of the input.
  virtual Result<bool> ReadHead(Buffer& input) = 0;
  const HttpHead& head() const { return head_; }
  // The bytes that have come of the head.
  size_t head_size() const { return head_size_; }

  // Takes the framing from the start of `input`, and returns the bytes of the body that then start it. They are empty
  // only if the input is, or the body has ended.
  virtual Result<std::string_view> PeekBody(Buffer& input) = 0;
  // Takes the first `size` of them.
  void SkipBody(size_t size, Buffer& input) {
    input.Skip(size);
    peeked_ -= size;
  }
  // Moves what has arrived of the body to the end of `body`, until that has `enough`.
  Status ReadBody(Buffer& input, Buffer& body, size_t enough);
  // Ends a body that has no length.
  virtual void EndInput() = 0;
  bool done() const { return parsed_ && peeked_ == 0; }

 protected:
  HttpHead head_;
  size_t head_size_ = 0;
  size_t peeked_ = 0;  // At the start of the input: the parser has passed them, and the caller has not.
  bool parsed_ = false;
};

}  // namespace trpc::internal
