#include "trpc/codec/internal/protobuf_log.h"

#include <google/protobuf/stubs/common.h>

#include <atomic>
#include <bit>
#include <cstdint>
#include <string>

#if GOOGLE_PROTOBUF_VERSION < 4022000
#include <google/protobuf/stubs/logging.h>
#endif

namespace trpc::internal {

bool ThinProtobufLog() {
#if GOOGLE_PROTOBUF_VERSION < 4022000
  namespace pb = google::protobuf;
  static std::atomic<uint64_t> bad_strings = 0;
  static pb::LogHandler* const earlier =
      pb::SetLogHandler([](pb::LogLevel level, const char* file, int line, const std::string& message) {
        const bool bad_string = message.find("contains invalid UTF-8") != std::string::npos;
        if (bad_string && !std::has_single_bit(++bad_strings)) return;
        if (earlier != nullptr) earlier(level, file, line, message);
      });
  return true;
#else
  return false;
#endif
}

}  // namespace trpc::internal
