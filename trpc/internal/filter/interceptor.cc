#include "trpc/internal/filter/interceptor.h"

#include <utility>

#include "trpc/internal/stream/stream.h"

namespace trpc::internal {

ClientEnd Interceptor::FailedStream(CallShape shape, Status failure) {
  auto stream = std::make_shared<Stream>(StreamOptions{.shape = shape});
  stream->End(std::move(failure));
  return {std::move(stream), nullptr, nullptr};
}

}  // namespace trpc::internal
