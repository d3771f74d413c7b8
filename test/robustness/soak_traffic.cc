#include "test/robustness/soak_traffic.h"

#include <array>
#include <chrono>
#include <stop_token>
#include <thread>
#include <utility>

#include "test/support/rpc.h"
#include "trpc/codec/grpc/protocol.h"
#include "trpc/codec/http/protocol.h"
#include "trpc/runtime/this_task.h"

namespace trpc::test {
namespace {

using std::chrono::microseconds;

void CheckOwn(const Note& request, const Note& reply) {
  TRPC_CHECK(reply.id() == request.id() && reply.payload() == request.payload(), "a call got another's reply");
}

}  // namespace

uint64_t Ledger::Begin() { return ++begun_; }

void Ledger::End(uint64_t id, const Status& outcome) {
  TRPC_CHECK(ended_[id % kSlots].exchange(id) != id, "a call ended twice");
  TRPC_CHECK(!outcome.not_run() || ran_[id % kSlots] != id, "a call that ran is said not to have");
  TRPC_CHECK(outcome.app_code() == 0 || outcome.app_code() == static_cast<int32_t>(id), "a call got another's error");
  ++(outcome.ok() ? succeeded_ : failed_);
}

void Ledger::Ran(uint64_t id) { TRPC_CHECK(id == 0 || ran_[id % kSlots].exchange(id) != id, "a call ran twice"); }

Note Caller::NewNote() {
  Note note;
  note.set_id(ledger_.Begin());
  // Mostly small, and at times larger than a socket's buffer or a stream's window.
  std::string payload(Below(50) == 0 ? Below(600'000) : Below(1U << Below(13)), static_cast<char>(note.id()));
  for (size_t i = 0; i < payload.size(); i += 61) payload[i] = static_cast<char>(random_());
  note.set_payload(std::move(payload));
  if (Below(5) == 0) note.set_delay_us(Below(4000));
  if (Below(30) == 0) note.set_fail(static_cast<int32_t>(note.id()));
  note.set_count(Below(12));
  return note;
}

CallOptions Caller::NewOptions(uint64_t id) {
  // A call that nothing ends shows as a hang.
  return {.timeout = Below(8) == 0 ? Duration(microseconds(1 + Below(5000))) : Duration::max(),
          .metadata = {{"id", std::to_string(id)}},
          .compression = Below(20) == 0 ? Compression::kGzip : Compression::kNone};
}

void Caller::MaybeDawdle() {
  if (Below(20) == 0) SleepFor(microseconds(Below(20'000)));
}

void Caller::Step() {
  const uint32_t choice = Below(sends_streams_ ? 6 : 4);
  if (choice == 0) {
    Burst();
    return;
  }
  const Note note = NewNote();
  if (choice >= 3) ledger_.CountStream();
  Status outcome;
  if (choice < 3) {
    const Result<Note> reply = client_.Unary(note, NewOptions(note.id()));
    if (reply.ok()) CheckOwn(note, *reply);
    outcome = reply.status();
  } else if (choice == 3) {
    outcome = Download(note);
  } else {
    outcome = choice == 4 ? Upload(note) : Chat(note);
  }
  ledger_.End(note.id(), outcome);
  if (outcome.code() == StatusCode::kUnavailable) SleepFor(microseconds(2000));
}

void Caller::Burst() {
  const std::stop_source cancel;
  std::vector<Future<void>> calls;
  for (uint32_t left = 1 + Below(16); left > 0; --left) {
    Note note = NewNote();
    CallOptions options = NewOptions(note.id());
    if (Below(4) == 0) options.cancellation = cancel.get_token();
    Future<Result<Note>> call = client_.async().Unary(note, options);
    calls.push_back(std::move(call).Then([this, note = std::move(note)](const Result<Note>& reply) {
      if (reply.ok()) CheckOwn(note, *reply);
      ledger_.End(note.id(), reply.status());
    }));
  }
  SleepFor(microseconds(Below(1000)));
  std::stop_source(cancel).request_stop();
  for (Future<void>& call : calls) std::move(call).Get();
}

Status Caller::Download(const Note& note) {
  const auto stream = client_.Download(note, NewOptions(note.id()));
  uint32_t count = 0;
  for (Note reply; stream.Read(reply); ++count) {
    CheckOwn(note, reply);
    if (Below(40) == 0) return {StatusCode::kCancelled, "abandoned"};
    MaybeDawdle();
  }
  TRPC_CHECK(stream.status().ok() ? count == note.count() : count <= note.count(), "a stream lost or gained a message");
  return stream.status();
}

Status Caller::Upload(const Note& note) {
  const auto stream = client_.Upload(NewOptions(note.id()));
  for (uint32_t i = 0; i <= note.count() && stream.Write(note); ++i) {
    if (Below(40) == 0) stream.Cancel();
  }
  const Result<Note> reply = stream.Finish();
  if (!reply.ok()) return reply.status();
  CheckOwn(note, *reply);
  TRPC_CHECK(reply->count() == note.count() + 1, "a stream lost or gained a message");
  return {};
}

Status Caller::Chat(const Note& note) {
  const auto stream = client_.Chat(NewOptions(note.id()));
  Note sent = note;
  for (Note reply; sent.count() > 0 && stream.Write(sent) && stream.Read(reply); sent.set_count(sent.count() - 1)) {
    CheckOwn(note, reply);
    TRPC_CHECK(reply.count() == sent.count(), "a stream's messages are out of order");
    MaybeDawdle();
  }
  Status outcome = stream.Finish();
  TRPC_CHECK(!outcome.ok() || sent.count() == 0, "a stream was cut short without an error");
  return outcome;
}

void BeRude(const Address& address, std::minstd_rand& random) {
  const TrpcProtocol trpc;
  const GrpcProtocol grpc;
  const HttpProtocol http;
  const std::array<const Protocol*, 3> protocols = {&trpc, &grpc, &http};
  const std::unique_ptr<Codec> codec = protocols.at(random() % protocols.size())->NewClientCodec({.authority = "soak"});
  Note note;
  note.set_payload(std::string(random() % 20'000, 'x'));
  note.set_delay_us(random() % 3000);
  Buffer bytes;
  for (uint32_t id = 1; id < 8 && !codec->state().full; ++id) {
    Frame frame;
    frame.id = id;
    frame.method = "/trpc.test.Mirror/Unary";
    frame.body.Append(note.SerializeAsString());
    TRPC_CHECK(codec->Encode(frame, bytes).ok(), "cannot encode a request");
    codec->Flush(bytes);
  }

  internal::Descriptor connection(socket(address.family(), SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (connect(connection.get(), address.data(), address.size()) != 0) return;
  RawPeer peer(std::move(connection), nullptr);
  peer.QueueBytes(bytes.Take(random() % (bytes.size() + 1)).ToString());
  peer.Flush(std::chrono::milliseconds(10));
  std::this_thread::sleep_for(microseconds(random() % 10'000));
  if (random() % 2 == 0) peer.Reset();
}

}  // namespace trpc::test
