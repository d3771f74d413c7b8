// `trpcctl call`.

#include <fmt/core.h>

#include <array>
#include <cstdio>
#include <functional>
#include <thread>
#include <utility>

#include "trpc/codec/tlv/protocol.h"
#include "trpc/codec/wire_code.h"
#include "trpc/ctl/client.h"
#include "trpc/ctl/commands.h"
#include "trpc/ctl/load/connection.h"
#include "trpc/ctl/method.h"
#include "trpc/ctl/text.h"
#include "trpc/internal/page/json.h"

namespace trpc::ctl {
namespace {

using internal::Json;

constexpr std::array kCallFlags = {
    Flag{"data", "JSON", "", "the request, or several for a stream; with TLV, the payload as it is [{}]"},
    Flag{"data-file", "FILE", "",
         "the same from JSON or JSON Lines; with -, each is sent as it comes on standard input"},
    kUntypedFlag,
    kStreamFlag,
    Flag{"verbose", "", "", "also print the reply's metadata and trailers, on standard error"},
};

// Gives the next request's body, or none at the end.
using Requests = std::function<Result<std::optional<Buffer>>(const std::stop_token&)>;

Result<Requests> OpenRequests(const Flags& flags, const Method& method) {
  if (StreamsRequests(method.shape()) && !flags.Has("data") &&
      flags.All("data-file") == std::vector<std::string>{"-"}) {
    Result<JsonInput> opened = JsonInput::Open("-");
    if (!opened.ok()) return std::move(opened).status();
    return [&method, input = std::make_shared<JsonInput>(*std::move(opened))](
               const std::stop_token& stop) -> Result<std::optional<Buffer>> {
      const Result<std::optional<JsonText>> request = input->Next(stop);
      if (!request.ok()) return request.status();
      if (!*request) return std::nullopt;
      Result<Buffer> body = method.Encode(**request);
      if (!body.ok()) return std::move(body).status();
      return *std::move(body);
    };
  }
  // All are checked before any is sent.
  const Result<std::vector<JsonText>> requests = ReadData(flags);
  if (!requests.ok()) return requests.status();
  if (requests->size() > 1 && !StreamsRequests(method.shape())) {
    return Invalid(fmt::format("{}: {} takes one request, and this is a second", (*requests)[1].origin, method.path()));
  }
  std::vector<Buffer> bodies;
  for (const JsonText& request : *requests) {
    Result<Buffer> body = method.Encode(request);
    if (!body.ok()) return std::move(body).status();
    bodies.push_back(*std::move(body));
  }
  return [bodies = std::move(bodies), next = size_t{0}](const std::stop_token& /*stop*/) mutable {
    return next < bodies.size() ? std::optional(std::move(bodies[next++])) : std::nullopt;
  };
}

void PrintLine(std::string_view line) {
  fmt::print("{}\n", line);
  std::fflush(stdout);
}

Status PrintReply(const Result<std::string>& json) {
  if (json.ok()) PrintLine(*json);
  return json.status();
}

// Sends from a second thread, so that replies show while requests are still being typed.
Status CallStream(const Stub& stub, const Method& method, const Requests& requests, CallOptions options,
                  Status& bad_input) {
  ReplyExtras& extras = *std::exchange(options.reply_extras, nullptr);
  const ClientStream<Buffer, Buffer> stream = stub.Open(method.path(), method.shape(), options);
  const std::jthread writer([&](const std::stop_token& stop) {
    Result<std::optional<Buffer>> request = requests(stop);
    while (request.ok() && *request && stream.Write(**request)) request = requests(stop);
    bad_input = request.status();
    request.ok() ? stream.CloseWrites() : stream.Cancel();
  });
  for (Buffer reply; stream.Read(reply); reply.Clear()) {
    if (Status status = PrintReply(method.Decode(reply)); !status.ok()) {
      stream.Cancel();
      return status;
    }
  }
  extras.metadata = stream.metadata();
  extras.trailers = stream.trailers();
  return stream.status();
}

ExitCode Conclude(const Status& status) {
  if (status.ok()) return kSucceeded;
  fmt::print(stderr, "{}\n", Printable(status.ToString()));
  return status.wire_code() == wire_code::kConnect ? kCannotReach : kFailed;
}

// Such a protocol has no replies, so this shows the first message to come back.
Result<ExitCode> SendMessage(const Flags& flags, const Target& target) {
  const std::optional<uint32_t> id = ParseTlvId(flags.operands().front());
  if (!id) return Invalid(fmt::format("with TLV, write a 32-bit message id, not {}", Quote(flags.operands().front())));
  if (flags.Has("data-file")) return Invalid("with TLV, give the payload in --data");
  const Result<Route> route = Route::Find(target);
  if (!route.ok()) return route.status();
  Connection connection(*route);
  if (Status status = connection.OpenAndWait(); !status.ok()) return status;
  Frame frame;
  SetTlvId(frame, *id);
  frame.body.Append(flags.Text("data"));
  // The end of the connection may come together with the last message, so a failure counts only once none is left.
  Status status = connection.Encode(frame);
  for (const TimePoint deadline = After(target.timeout);;) {
    frame.Clear();
    const Result<bool> decoded = connection.Decode(frame);
    if (!decoded.ok()) return Conclude(decoded.status());
    if (!*decoded) {
      if (!status.ok()) return Conclude(status);
      status = connection.Exchange(deadline);
    } else if (const std::optional<uint32_t> answer = ParseTlvId(frame.method); answer != kTlvHeartbeatId) {
      PrintLine(Json::Object({{"id", answer}, {"payload", frame.body.ToString()}}).text());
      return kSucceeded;
    }
  }
}

Result<ExitCode> MakeCall(Flags& flags) {
  const Target target = ReadTarget(flags);
  const CallShape shape = ReadShape(flags);
  if (!flags.Has("target")) flags.Complain(Invalid("--target is required"));
  if (flags.Has("untyped") && flags.Has("compression"))
    flags.Complain(Invalid("give either --untyped or --compression"));
  if (flags.operands().empty()) flags.Complain(Invalid("name a method, such as /package.Service/Method"));
  if (!flags.status().ok()) return flags.status();
  if (target.protocol->exchanges_messages()) return SendMessage(flags, target);

  MethodFinder finder(flags, target);
  const Result<Method> method = finder.Find(flags.operands().front(), shape);
  if (!method.ok()) return method.status();
  const Result<Requests> requests = OpenRequests(flags, *method);
  if (!requests.ok()) return requests.status();
  const Result<Client> client = Client::Open(target);
  if (!client.ok()) return client.status();

  ReplyExtras extras;
  // A stream has no limit unless it is given one.
  const CallOptions options{.timeout = flags.Has("timeout") ? std::optional(target.timeout) : std::nullopt,
                            .metadata = target.metadata,
                            .content_type = method->format().content_type,
                            .compression = method->format().compression,
                            .reply_extras = &extras};
  Status bad_input;
  const Status status = method->shape() == CallShape::kUnary
                            ? PrintReply(method->CallOnce(client->stub, **(*requests)({}), options))
                            : CallStream(client->stub, *method, *requests, options, bad_input);
  if (!bad_input.ok()) return bad_input;
  if (flags.Has("verbose")) {
    for (const auto& [key, value] : extras.metadata)
      fmt::print(stderr, "metadata {}: {}\n", Printable(key), Printable(value));
    for (const auto& [key, value] : extras.trailers)
      fmt::print(stderr, "trailer {}: {}\n", Printable(key), Printable(value));
  }
  return Conclude(status);
}

}  // namespace

int RunCall(std::span<char*> args) {
  return RunCommand(
      {.name = "call",
       .synopsis = "--target=ADDRESS METHOD [--data=JSON]",
       .description = "Calls a method, and prints each reply as one line of JSON.",
       .groups = {{"Server", kAddressFlags}, {"Call", kCallFlags}, {"Schema", kSchemaFlags}, {"Wire", kWireFlags}},
       .most_operands = 1,
       .run = MakeCall},
      args);
}

}  // namespace trpc::ctl
