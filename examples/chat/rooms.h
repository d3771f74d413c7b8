#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <ranges>
#include <string>
#include <utility>

#include "examples/chat/chat.h"
#include "trpc/runtime/actor/actor_system.h"
#include "trpc/tlv_service.h"

namespace chat {

class Room final : public trpc::Actor {
 public:
  trpc::Status Add(const std::string& name, const trpc::Connection& connection) {
    if (!members_.try_emplace(name, connection).second) return {trpc::StatusCode::kAlreadyExists, "the name is taken"};
    Tell(kJoined, trpc::Buffer(name));
    return {};
  }

  void Remove(const std::string& name) {
    members_.erase(name);
    Tell(kLeft, trpc::Buffer(name));
  }

  void Say(const std::string& name, trpc::Buffer text) {
    trpc::Buffer line(name + ": ");
    line.Append(std::move(text));
    Tell(kSaid, line);
  }

 private:
  // A member who has stopped reading misses events, and delays nobody.
  void Tell(uint32_t id, const trpc::Buffer& payload) {
    trpc::BroadcastTlv(members_ | std::views::values, id, payload);
  }

  std::map<std::string, trpc::Connection> members_;
};

// Opens a room for its first visitor and stops it after the last.
class Lobby final : public trpc::Actor {
 public:
  explicit Lobby(trpc::ActorSystem& actors) : actors_(actors) {}

  trpc::ActorRef<Room> Enter(const std::string& room_name) {
    OpenRoom& open = rooms_[room_name];
    if (open.visitors++ == 0) open.room = actors_.Spawn<Room>();
    return open.room;
  }

  void Exit(const std::string& room_name) {
    OpenRoom& open = rooms_.at(room_name);
    if (--open.visitors > 0) return;
    open.room.StopNow();
    rooms_.erase(room_name);
  }

 private:
  struct OpenRoom {
    trpc::ActorRef<Room> room;
    size_t visitors = 0;
  };

  trpc::ActorSystem& actors_;
  std::map<std::string, OpenRoom> rooms_;
};

}  // namespace chat
