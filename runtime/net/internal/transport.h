#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "trpc/runtime/buffer.h"
#include "trpc/runtime/internal/descriptor.h"
#include "trpc/runtime/internal/io_slot.h"
#include "trpc/runtime/internal/timer_queue.h"
#include "trpc/runtime/result.h"

namespace trpc {
struct TlsInfo;
}  // namespace trpc

namespace trpc::internal {

class TlsContext;
class TlsSession;

// A socket with its buffers and one alarm, under servers and clients on every thread model. Apart from slot(), it is
// only for the holder of the slot's claim. With nothing half read or half written it holds no buffer. Under TLS,
// input() and output() are plaintext, and everything after the handshake means what it does without.
class Transport final : Alarm {
 public:
  // The slot starts out claimed by the caller.
  Transport(Group& group, IoHandler& handler);
  ~Transport();

  IoSlot& slot() const { return slot_; }
  const Descriptor& socket() const { return socket_; }

  Status Attach(Descriptor socket);
  // Asks for kWritable, which ends a connection attempt.
  Status WatchWritable();
  // Whether the connected socket is ready for input and output, which without a `context` it is at once. Call it on
  // each event until it is. A client gives the server's "host:port", for its certificate to be checked against.
  Result<bool> Handshake(const TlsContext* context, std::string_view authority = {});
  // Null without TLS. On a server it stays as it is once the handshake is over, so any thread may ask.
  const TlsInfo* tls_info() const;
  // Closes the socket and drops the buffers. Another socket may be attached later.
  void Detach();
  // The last call, from the handler's last OnEvents.
  void Close();

  // Takes in what OnEvents was told.
  void Note(uint32_t events) {
    readable_ |= (events & kReadable) != 0;
    writable_ |= (events & kWritable) != 0;
    hung_up_ |= (events & kHangup) != 0;
    if ((events & kAlarm) != 0) alarm_ = kNever;
  }

  // Whether Receive may find something. No event announces what is already there, so a handler that leaves this true
  // has to come back by itself.
  bool readable() const { return readable_ && !ended_; }
  // Whether the peer has closed its side and all its bytes are in input().
  bool ended() const { return ended_; }
  // Reads once.
  Status Receive();
  // Ignores whatever else the peer sends.
  void EndInput();
  Buffer& input() { return input_; }

  // Readies output() for a batch of frames, so that small ones leave in one piece.
  Buffer& BeginOutput() {
    constexpr size_t kBatchRoom = 32'000;
    if (output_.empty()) output_.Reserve(kBatchRoom);
    return output_;
  }
  Buffer& output() { return output_; }
  // Writes until output() is empty or the socket is full.
  Status Send();
  // Tells the peer that no more will come.
  void EndOutput();
  // Whether closing should wait for the next event, which this asks for. TCP answers input to a closed socket with a
  // reset and drops what it has not delivered, so that gets a few seconds first.
  bool Linger();

  // Asks for a kAlarm no later than `due`. Each one cancels all requests, so a time that keeps moving back costs
  // nothing until it is first reached.
  void AlarmBy(TimePoint due) {
    if (due < alarm_) SetAlarm(due);
  }

 private:
  static constexpr uint32_t kSmallestRead = 4000;

  Status ReceiveSecurely();
  Status SendSecurely();
  void FitReadSize(size_t size, bool filled);
  void SetAlarm(TimePoint due);
  TimePoint Fire(TimePoint now) override;

  IoSlot& slot_;
  Descriptor socket_;
  uint32_t read_size_ = kSmallestRead;
  bool readable_ = false;
  bool writable_ = false;
  bool hung_up_ = false;
  bool ended_ = false;
  bool watches_writable_ = false;
  std::unique_ptr<TlsSession> tls_;
  Buffer input_;
  Buffer output_;
  TimePoint alarm_ = kNever;
  TimePoint linger_until_ = kNever;
};

}  // namespace trpc::internal
