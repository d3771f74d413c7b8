#pragma once

// The streams of one connection, at either end. It turns frames into what their readers take, and what their writers
// leave into frames. Apart from Ring it is only for the holder of the connection's claim.
//
// A connection never stops reading for a stream's sake, since that would hold up the others. A stream's window bounds
// what it buffers instead, and a peer that goes far past the window has that stream reset.

#include <absl/container/flat_hash_map.h>

#include <atomic>
#include <cstdint>
#include <vector>

#include "trpc/codec/codec.h"
#include "trpc/internal/stream/stream.h"
#include "trpc/runtime/internal/spin_lock.h"
#include "trpc/runtime/net/internal/transport.h"

namespace trpc::internal {

class StreamOwner {
 public:
  // The peer or the table has ended the stream, which has left it. The owner tells the stream.
  virtual void OnStreamOver(uint32_t id, Status status) = 0;

 protected:
  ~StreamOwner() = default;
};

class StreamTable {
 public:
  StreamTable(Transport& transport, StreamOwner& owner) : transport_(transport), owner_(owner) {}

  // For any thread: the stream has news.
  void Ring(uint32_t id);
  // For any thread. `change` wraps around to subtract.
  void AddUnread(size_t change) { unread_.fetch_add(change, std::memory_order_relaxed); }
  // On a server: the bytes that wait for the streams' readers.
  size_t unread() const { return unread_.load(std::memory_order_relaxed); }
  // While it is true, a message for a stream whose reader has fallen behind fails that stream.
  void set_short_of_memory(bool short_of_memory) { short_of_memory_ = short_of_memory; }

  // `open` is the client's kOpen, with an id that is not in the table. The stream must live until it has left.
  void Add(Stream& stream, const FrameHead& open);
  // These do nothing unless that stream is in the table.
  void Remove(const Stream& stream, uint32_t id);
  // Encodes all that a server's stream has left to say before its kClose, and removes it. False if it needs no kClose.
  bool Finish(const Stream& stream, uint32_t id, Codec& codec);

  // Takes any frame of a stream but a client's kOpen. Readers may see nothing of it until Publish.
  void Deliver(Frame& frame);
  void Publish();
  // The client will send nothing more, and has probably gone.
  void EndInput();

  // Keeps the streams' times and encodes their news.
  void Serve(Codec& codec);
  // After sending: comes back for streams that waited for the output to shrink.
  void OnSent() const {
    if (!stalled_.empty() && HasRoom()) transport_.slot().Notify(kNotice, Lane::kOutput);
  }

 private:
  struct Entry {
    Stream* stream;
    uint32_t codec_state = 0;
    // Of all its incoming messages, unless each says its own.
    Compression compression = Compression::kNone;
    // The peer has granted a window, so messages may go.
    bool may_send = false;
    bool input_ended = false;
    bool stalled = false;
    // A server resets it, rather than wait for its handler to end.
    bool broken = false;
    // Bytes received for which the peer has been given no window back.
    uint64_t unreturned = 0;
  };

  bool HasRoom() const;
  void Receive(Entry& entry, Frame& frame);
  void Control(Entry& entry, Frame& frame);
  void Visit(uint32_t id, Codec& codec, bool with_messages);
  Status Say(uint32_t id, Entry& entry, Stream::News& news, Codec& codec);
  // Takes the stream out, and tells the owner.
  void Drop(uint32_t id, Status status);
  template <typename Predicate>
  void AbandonIf(Predicate predicate);
  void Expire();

  Transport& transport_;
  StreamOwner& owner_;
  absl::flat_hash_map<uint32_t, Entry> entries_;
  // The run of messages that has been decoded for one stream. Published before `entries_` changes.
  Entry* receiving_ = nullptr;
  uint32_t receiving_id_ = 0;
  MessageQueue received_;
  uint64_t unreturned_ = 0;
  std::atomic<size_t> unread_ = 0;
  bool short_of_memory_ = false;
  TimePoint due_ = kNever;
  TimePoint abandon_at_ = kNever;
  // These hold ids, so a stream that has left needs no taking out.
  std::vector<uint32_t> stalled_;
  std::vector<uint32_t> visiting_;
  SpinLock rung_lock_;
  std::vector<uint32_t> rung_;
};

}  // namespace trpc::internal
