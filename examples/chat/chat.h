#pragma once

// A chat server with no lock of its own: a connection's messages are handled in order, and each room is an actor.

#include <cstdint>

#include "trpc/app.h"

namespace chat {

// From a client.
inline constexpr uint32_t kJoin = 1;  // "name@room". Leaves the previous room.
inline constexpr uint32_t kSay = 2;   // Any text.

// From the server. All members of a room see its events in the same order.
inline constexpr uint32_t kJoined = 101;   // "name"
inline constexpr uint32_t kSaid = 102;     // "name: text"
inline constexpr uint32_t kLeft = 103;     // "name"
inline constexpr uint32_t kRefused = 104;  // Why, only to the sender.

// On the entry named "chat", or the only one.
trpc::Status Serve(trpc::App& app);

}  // namespace chat
