#include "trpc/ctl/load/plan.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <google/protobuf/wrappers.pb.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "trpc/codec/body.h"
#include "trpc/codec/compression.h"
#include "trpc/codec/http/internal/headers.h"
#include "trpc/codec/tlv/protocol.h"

namespace trpc::ctl {
namespace {

using namespace std::chrono_literals;

constexpr uint32_t kMaxCallsInFlight = 10'000'000;
// At a fixed rate the limit is only there to bound memory, so by default it is wide.
constexpr uint32_t kCallsInFlightAtFixedRate = 100'000;

Result<Buffer> ReadFile(const std::string& path) {
  Buffer body;
  const internal::Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  while (file.valid()) {
    const std::span<char> room = body.Reserve(1);
    const ssize_t size = read(file.get(), room.data(), room.size());
    if (size == 0) return body;
    if (size < 0) break;
    body.Commit(static_cast<size_t>(size));
    if (body.size() > kMaxInputSize) return Invalid(fmt::format("--body-file: {} is over 1 GiB", path));
  }
  const int error = errno;
  return Status::FromErrno(StatusCode::kInvalidArgument, "--body-file: " + path, error);
}

bool HasJson(const Flags& flags) { return flags.Has("data") || flags.Has("data-file"); }

Status AddBody(Result<Buffer> body, CallKind& kind) {
  if (!body.ok()) return std::move(body).status();
  if (Status status = Compress(*body, kind.format); !status.ok()) return status;
  kind.bodies.push_back(body->ToString());
  return {};
}

// Without a method to encode them, they are sent as they are.
Status AddJsonBodies(const Flags& flags, const Method* method, CallKind& kind) {
  const Result<std::vector<JsonText>> requests = ReadData(flags);
  if (!requests.ok()) return requests.status();
  for (const JsonText& request : *requests) {
    Status status = AddBody(method != nullptr ? method->Encode(request) : Buffer(request.text), kind);
    if (!status.ok()) return status;
  }
  return {};
}

Result<Buffer> MakePayload(Flags& flags, const CallKind& kind) {
  if (kind.plain_http && !flags.Has("payload")) return Buffer();
  if (kind.format.content_type == ContentType::kJson) return Invalid("a JSON request needs --data or --data-file");
  google::protobuf::BytesValue message;
  message.set_value(std::string(flags.Number("payload", 0, kMaxInputSize), 'x'));
  if (kind.format.content_type == ContentType::kRaw) return Buffer(message.value());
  Buffer body;
  if (Status status = WriteBody(message, {}, body); !status.ok()) return status;
  return body;
}

// `flags` are those of this kind alone.
Result<CallKind> ReadKind(Flags& flags, const Target& target, bool has_protos, MethodFinder& finder) {
  CallKind kind{.name = flags.Text("name"),
                .method = flags.Text("method"),
                .shape = ReadShape(flags),
                .format = target.format,
                .metadata = target.metadata,
                .weight = flags.Number("weight", 1, 1'000'000'000),
                .messages = flags.Number("messages", 1, 1'000'000'000),
                .replies = flags.Has("replies") ? flags.Number("replies", 1, 1'000'000'000) : 0};
  const int sources = int{HasJson(flags)} + int{flags.Has("payload")} + int{flags.Has("body-file")};
  if (sources > 1) flags.Complain(Invalid("give either --data, --payload or --body-file"));
  if (!flags.status().ok()) return flags.status();

  std::optional<Method> method;
  if (target.protocol->exchanges_messages()) {
    const std::optional<uint32_t> id = flags.Has("method") ? ParseTlvId(kind.method) : 1;
    if (!id) return Invalid(fmt::format("with TLV, --method must be a 32-bit message id, not {}", Quote(kind.method)));
    if (kind.shape != CallShape::kUnary) return Invalid("TLV has no streams");
    kind.method = std::to_string(*id);
    kind.format = {.content_type = ContentType::kRaw};
  } else if (const size_t space = kind.method.find(" /"); space != std::string::npos) {
    if (!target.protocol->serves_http_routes() || kind.shape != CallShape::kUnary) {
      return Invalid(fmt::format("{} needs --protocol=http, and no --stream", Quote(kind.method)));
    }
    kind.plain_http = true;
    kind.format = {.content_type = ContentType::kRaw};
    kind.metadata.Add(internal::kVerbKey, kind.method.substr(0, space));
    kind.metadata.Add(internal::kTargetKey, kind.method.substr(space + 1));
  } else if (HasJson(flags) || has_protos || !kind.method.starts_with('/')) {
    Result<Method> found = finder.Find(kind.method, kind.shape);
    if (!found.ok()) return std::move(found).status();
    method = *std::move(found);
    kind.method = method->path();
    kind.shape = method->shape();
    kind.format = method->format();
  }
  if (kind.messages != 1 && !StreamsRequests(kind.shape)) {
    return Invalid(fmt::format("--messages is for a stream of requests, which {} does not take", kind.method));
  }
  if (kind.replies != 0 && kind.shape == CallShape::kUnary) {
    return Invalid(fmt::format("--replies is for a stream, which {} is not", kind.method));
  }
  if (kind.name.empty()) kind.name = kind.method;

  Status status =
      HasJson(flags) || (method && sources == 0)
          ? AddJsonBodies(flags, method ? &*method : nullptr, kind)
          : AddBody(flags.Has("body-file") ? ReadFile(flags.Text("body-file")) : MakePayload(flags, kind), kind);
  if (status.ok()) status = flags.status();
  if (!status.ok()) return status;
  return kind;
}

}  // namespace

uint32_t LoadPlan::InFlightAt(uint32_t rate) const {
  if (!target.protocol->multiplexes()) return 1;
  return in_flight.value_or(rate == 0 ? 1 : std::max(kCallsInFlightAtFixedRate / connections, 1U));
}

LoadPlan ReadPlan(Flags& flags) {
  LoadPlan plan{.target = ReadTarget(flags),
                .connections = flags.Number("connections", 1, 1'000'000),
                .warmup = flags.Time("warmup", 0s, 1000h),
                .duration = flags.Time("duration", 1ms, 1000h),
                .threads = flags.Number("threads", 1, 1024),
                .spin = flags.Time("spin", 0s, 1s)};
  if (flags.Has("in-flight")) plan.in_flight = flags.Number("in-flight", 1, 1'000'000);
  if (plan.in_flight > 1U && !plan.target.protocol->multiplexes()) {
    flags.Complain(Invalid(fmt::format(
        "{} has one call at a time on a connection; raise --connections, not --in-flight", plan.target.protocol_name)));
  }
  if (plan.threads > plan.connections) {
    flags.Complain(
        Invalid(fmt::format("{} threads need at least as many connections, not {}", plan.threads, plan.connections)));
  }
  if (uint64_t{plan.connections} * plan.InFlightAt(0) > kMaxCallsInFlight) {
    flags.Complain(Invalid(fmt::format("--connections times --in-flight must be at most {}", kMaxCallsInFlight)));
  }
  return plan;
}

Status ReadKinds(Flags& flags, LoadPlan& plan) {
  std::vector<Flags> parts = flags.SplitAt("method", kKindFlags);
  if (!flags.status().ok()) return flags.status();
  MethodFinder finder(flags, plan.target);
  std::vector<CallKind> kinds;
  for (Flags& part : parts) {
    Result<CallKind> kind = ReadKind(part, plan.target, flags.Has("proto"), finder);
    if (!kind.ok()) return std::move(kind).status();
    if (std::ranges::count(kinds, kind->name, &CallKind::name) != 0)
      kind->name += fmt::format(" #{}", kinds.size() + 1);
    kinds.push_back(*std::move(kind));
  }
  plan.kinds = std::move(kinds);
  return {};
}

}  // namespace trpc::ctl
