#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <functional>
#include <utility>

#include "mirror.trpc.pb.h"
#include "trpc/runtime/this_task.h"

namespace trpc::test {

// Obeys notes as mirror.proto says, within limits that keep any call short.
class MirrorService : public Mirror::Service {
 public:
  struct Limits {
    std::chrono::microseconds delay{0};
    uint32_t count = 4;
  };

  // `on_unary` hears of each unary call whose handler starts.
  explicit MirrorService(
      Limits limits, std::function<void(const Note&)> on_unary = [](const Note&) {})
      : limits_(limits), on_unary_(std::move(on_unary)) {}

  Status Unary(ServerContext& context, const Note& request, Note& reply) override {
    on_unary_(request);
    reply = request;
    context.reply_metadata() = context.Child().metadata;
    context.reply_attachment() = context.attachment();
    return Obey(request);
  }

  Status Upload(ServerContext& /*context*/, ServerReader<Note> requests, Note& reply) override {
    uint32_t count = 0;
    for (Note note; requests.Read(note); ++count) {
      if (Status status = Obey(note); !status.ok()) return status;
      reply = note;
    }
    reply.set_count(count);
    return requests.status();
  }

  Status Download(ServerContext& context, const Note& request, ServerWriter<Note> replies) override {
    context.reply_trailers() = context.Child().metadata;
    for (uint32_t i = 0; i < std::min(request.count(), limits_.count); ++i) {
      if (!replies.Write(request)) return replies.status();
    }
    return Obey(request);
  }

  Status Chat(ServerContext& /*context*/, ServerStream<Note, Note> stream) override {
    for (Note note; stream.Read(note) && stream.Write(note);) {
      if (Status status = Obey(note); !status.ok()) return status;
    }
    return stream.status();
  }

 private:
  Status Obey(const Note& note) const {
    const auto delay = std::min(std::chrono::microseconds(note.delay_us()), limits_.delay);
    if (delay.count() > 0) SleepFor(delay);
    return note.fail() == 0 ? Status() : Status::Application(note.fail(), note.text());
  }

  const Limits limits_;
  const std::function<void(const Note&)> on_unary_;
};

}  // namespace trpc::test
