#pragma once

// A Status as an HTTP status, headers and a JSON object.

#include <optional>
#include <string>
#include <string_view>

#include "trpc/codec/http/internal/message_reader.h"
#include "trpc/codec/metadata.h"
#include "trpc/runtime/buffer.h"
#include "trpc/runtime/status.h"

namespace trpc::internal {

int HttpStatusOf(const Status& failure);

// The headers in which tRPC's other implementations look for a failure.
void WriteFailureHeaders(const Status& failure, Buffer& head);

// One line. Success is written too, for the sake of the trailers.
std::string StatusToJson(const Status& status, const Metadata& trailers);
// Nothing if it is not what StatusToJson writes.
std::optional<Status> StatusFromJson(std::string_view json, Metadata& trailers);

// Whether the response to a call says that it failed. tRPC's other implementations say so under 200 too.
bool ReportsFailure(const HttpHead& head);
// Why, as well as a server of any kind tells it.
Status ReadFailure(const HttpHead& head, std::string_view body, Metadata& trailers);

}  // namespace trpc::internal
