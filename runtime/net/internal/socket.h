#pragma once

// Non-blocking stream sockets.

#include "trpc/runtime/internal/descriptor.h"
#include "trpc/runtime/net/address.h"
#include "trpc/runtime/result.h"

namespace trpc::internal {

// Fails if the address is taken. A Unix path that nothing listens on any more is replaced.
Result<Descriptor> Listen(const Address& address);
Address LocalAddress(const Descriptor& socket);

// The socket becomes writable when the attempt has ended.
Result<Descriptor> BeginConnect(const Address& address);
// Whether the attempt has succeeded by now, or why it failed.
Result<bool> IsConnected(const Descriptor& socket);

// Whether the kernel holds input that has not been read.
bool HasUnreadInput(const Descriptor& socket);
// Whether the kernel holds output that the peer has not acknowledged, and that a reset would therefore drop.
bool HasUndeliveredOutput(const Descriptor& socket);

// The failure that the kernel has noted on the socket, such as a reset.
Status TakeError(const Descriptor& socket);
// kUnavailable with errno's text. It names no address, so it may be shown to a peer.
Status NetworkError(int error);

}  // namespace trpc::internal
