#include "trpc/naming/internal/etcd_api.h"

#include <fmt/core.h>
#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <limits>
#include <memory>
#include <optional>
#include <tuple>
#include <utility>

namespace trpc::internal {
namespace {

using google::protobuf::UnknownField;
using google::protobuf::UnknownFieldSet;

// Field numbers, by message.
constexpr int kHeader = 1;
constexpr int kHeaderRevision = 3;
namespace key_value {
constexpr int kKey = 1, kValue = 5;
}
namespace event {
constexpr int kType = 1, kKeyValue = 2;
constexpr int64_t kDelete = 1;
}  // namespace event
namespace range {
constexpr int kKey = 1, kEnd = 2, kSerializable = 7, kReplyKeyValues = 2;
}
namespace put {
constexpr int kKey = 1, kValue = 2, kLease = 3;
}
namespace lease {
constexpr int kGrantTtl = 1, kId = 1, kReplyId = 2, kReplyTtl = 3;
}
namespace watch {
constexpr int kCreate = 1, kKey = 1, kEnd = 2, kStartRevision = 3;
constexpr int kCanceled = 4, kCompactRevision = 5, kCancelReason = 6, kEvents = 11;
}  // namespace watch
namespace login {
constexpr int kName = 1, kPassword = 2, kReplyToken = 2;
}

// The first key after all those in `folder`.
std::string EndOf(std::string folder) {
  ++folder.back();
  return folder;
}

Status Malformed() { return {StatusCode::kInternal, "the reply is not valid protobuf"}; }

}  // namespace

// A message, by field numbers. As in proto3, a field that is absent is zero or empty.
class EtcdMember::Fields {
 public:
  static Result<Fields> Parse(const std::string& bytes) {
    Fields fields;
    if (!fields.set_->ParseFromString(bytes)) return Malformed();
    return fields;
  }

  Fields&& Add(int number, int64_t value) && {
    set_->AddVarint(number, static_cast<uint64_t>(value));
    return std::move(*this);
  }
  Fields&& Add(int number, std::string_view bytes) && {
    set_->AddLengthDelimited(number, std::string(bytes));
    return std::move(*this);
  }
  std::string Serialize() const {
    std::string bytes;
    std::ignore = set_->SerializeToString(&bytes);
    return bytes;
  }

  int64_t Number(int number) const {
    const std::vector<const UnknownField*> found = Find(number, UnknownField::TYPE_VARINT);
    return found.empty() ? 0 : static_cast<int64_t>(found.back()->varint());
  }
  std::string Bytes(int number) const {
    const std::vector<const UnknownField*> found = Find(number, UnknownField::TYPE_LENGTH_DELIMITED);
    return found.empty() ? std::string() : std::string(found.back()->length_delimited());
  }
  Result<Fields> Child(int number) const { return Parse(Bytes(number)); }
  std::vector<Result<Fields>> Children(int number) const {
    std::vector<Result<Fields>> children;
    for (const UnknownField* field : Find(number, UnknownField::TYPE_LENGTH_DELIMITED)) {
      children.push_back(Parse(std::string(field->length_delimited())));
    }
    return children;
  }

 private:
  std::vector<const UnknownField*> Find(int number, UnknownField::Type type) const {
    std::vector<const UnknownField*> found;
    for (int index = 0; index < set_->field_count(); ++index) {
      const UnknownField& field = set_->field(index);
      if (field.number() == number && field.type() == type) found.push_back(&field);
    }
    return found;
  }

  std::unique_ptr<UnknownFieldSet> set_ = std::make_unique<UnknownFieldSet>();
};

CallOptions EtcdMember::WithMetadata(CallOptions options) const {
  options.metadata.Set("hasleader", "true");
  if (!token_.empty()) options.metadata.Set("token", token_);
  return options;
}

Result<EtcdMember::Fields> EtcdMember::Call(std::string_view method, const Fields& request,
                                            const CallOptions& options) const {
  const Result<Buffer> reply = stub_.CallRaw(method, Buffer(request.Serialize()), WithMetadata(options));
  if (!reply.ok()) return reply.status();
  return Fields::Parse(reply->ToString());
}

Status EtcdMember::LogIn(std::string_view user, std::string_view password, const CallOptions& options) {
  const Result<Fields> reply = Call("/etcdserverpb.Auth/Authenticate",
                                    Fields().Add(login::kName, user).Add(login::kPassword, password), options);
  if (reply.ok()) token_ = reply->Bytes(login::kReplyToken);
  return reply.status().message() == "etcdserver: authentication is not enabled" ? Status() : reply.status();
}

Result<EtcdListing> EtcdMember::List(const std::string& folder, const CallOptions& options) const {
  const Result<Fields> reply =
      Call("/etcdserverpb.KV/Range", Fields().Add(range::kKey, folder).Add(range::kEnd, EndOf(folder)), options);
  if (!reply.ok()) return reply.status();
  const Result<Fields> header = reply->Child(kHeader);
  if (!header.ok()) return header.status();
  EtcdListing listing{.revision = header->Number(kHeaderRevision), .entries = {}};
  if (listing.revision == std::numeric_limits<int64_t>::max()) {
    return Status(StatusCode::kOutOfRange, "the revision has no next one to watch from");
  }
  for (const Result<Fields>& entry : reply->Children(range::kReplyKeyValues)) {
    if (!entry.ok()) return entry.status();
    listing.entries.push_back({entry->Bytes(key_value::kKey), entry->Bytes(key_value::kValue)});
  }
  return listing;
}

Status EtcdMember::Probe(const std::string& folder, const CallOptions& options) const {
  return Call("/etcdserverpb.KV/Range", Fields().Add(range::kKey, folder).Add(range::kSerializable, 1), options)
      .status();
}

Status EtcdMember::Put(std::string_view key, std::string_view value, int64_t lease, const CallOptions& options) const {
  const Fields request = Fields().Add(put::kKey, key).Add(put::kValue, value).Add(put::kLease, lease);
  return Call("/etcdserverpb.KV/Put", request, options).status();
}

Result<EtcdLease> EtcdMember::Grant(std::chrono::seconds ttl, const CallOptions& options) const {
  const Result<Fields> reply =
      Call("/etcdserverpb.Lease/LeaseGrant", Fields().Add(lease::kGrantTtl, ttl.count()), options);
  if (!reply.ok()) return reply.status();
  // Renewing early does no harm, and a far longer time would overflow the clock.
  constexpr std::chrono::seconds kLongest = std::chrono::hours(24);
  const EtcdLease granted{reply->Number(lease::kReplyId),
                          std::min(std::chrono::seconds(reply->Number(lease::kReplyTtl)), kLongest)};
  // A key under lease 0 would never expire.
  if (granted.id == 0 || granted.ttl.count() <= 0) return Status(StatusCode::kInternal, "no lease was granted");
  return granted;
}

// The method streams both ways, but a stream of one message each way is on the wire just what a unary call is.
Result<bool> EtcdMember::KeepAlive(int64_t lease, const CallOptions& options) const {
  const Result<Fields> reply = Call("/etcdserverpb.Lease/LeaseKeepAlive", Fields().Add(lease::kId, lease), options);
  if (!reply.ok()) return reply.status();
  return reply->Number(lease::kReplyTtl) > 0;
}

Status EtcdMember::Revoke(int64_t lease, const CallOptions& options) const {
  const Status status = Call("/etcdserverpb.Lease/LeaseRevoke", Fields().Add(lease::kId, lease), options).status();
  return status.code() == StatusCode::kNotFound ? Status() : status;
}

ClientStream<Buffer, Buffer> EtcdMember::Watch(const std::string& folder, int64_t revision,
                                               const CallOptions& options) const {
  auto stream = stub_.Open("/etcdserverpb.Watch/Watch", CallShape::kBidiStream, WithMetadata(options));
  const Fields create =
      Fields().Add(watch::kKey, folder).Add(watch::kEnd, EndOf(folder)).Add(watch::kStartRevision, revision + 1);
  // A failure shows at the first read.
  std::ignore = stream.Write(Buffer(Fields().Add(watch::kCreate, create.Serialize()).Serialize()));
  return stream;
}

Result<std::vector<EtcdChange>> EtcdMember::ReadChanges(const Buffer& message) {
  const Result<Fields> reply = Fields::Parse(message.ToString());
  if (!reply.ok()) return reply.status();
  if (const int64_t compacted = reply->Number(watch::kCompactRevision); compacted != 0) {
    return Status(StatusCode::kOutOfRange, fmt::format("the revisions before {} are compacted", compacted));
  }
  if (reply->Number(watch::kCanceled) != 0) {
    return Status(StatusCode::kAborted, fmt::format("the watch was cancelled: {}", reply->Bytes(watch::kCancelReason)));
  }
  std::vector<EtcdChange> changes;
  for (const Result<Fields>& happened : reply->Children(watch::kEvents)) {
    if (!happened.ok()) return happened.status();
    const Result<Fields> entry = happened->Child(event::kKeyValue);
    if (!entry.ok()) return entry.status();
    changes.push_back({entry->Bytes(key_value::kKey), entry->Bytes(key_value::kValue),
                       /*deleted=*/happened->Number(event::kType) == event::kDelete});
  }
  return changes;
}

}  // namespace trpc::internal
