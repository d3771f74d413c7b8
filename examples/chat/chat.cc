#include "examples/chat/chat.h"

#include <algorithm>
#include <any>
#include <cctype>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>
#include <utility>

#include "examples/chat/rooms.h"

namespace chat {
namespace {

using trpc::Buffer;
using trpc::Connection;
using trpc::Status;
using trpc::StatusCode;

// An actor's call still runs after its timeout, which would leave a member that nobody removes.
constexpr trpc::Duration kNoTimeout = trpc::Duration::max();

// The state of a connection that is in a room.
struct Seat {
  std::string name;
  std::string room_name;
  trpc::ActorRef<Room> room;
};

bool IsName(std::string_view text) {
  constexpr size_t kLongest = 32;
  const auto allowed = [](unsigned char c) { return std::isalnum(c) != 0; };
  return !text.empty() && text.size() <= kLongest && std::ranges::all_of(text, allowed);
}

class Chat {
 public:
  explicit Chat(trpc::Executor& executor) : actors_(executor), lobby_(actors_.Spawn<Lobby>(actors_)) {}

  // It waits for two actors, and the connection's next message waits for it.
  Status Join(const Connection& connection, const Buffer& payload) {
    const std::string text = payload.ToString();
    const size_t at = text.find('@');
    const std::string name = text.substr(0, at);
    const std::string room_name = at == std::string::npos ? "" : text.substr(at + 1);
    if (!IsName(name) || !IsName(room_name)) {
      return {StatusCode::kInvalidArgument, "write name@room, each of 1 to 32 letters and digits"};
    }
    Leave(connection);
    const auto room = lobby_.CallWithin(kNoTimeout, &Lobby::Enter, room_name).Get();
    if (!room.ok()) return room.status();
    if (Status status = room->CallWithin(kNoTimeout, &Room::Add, name, connection).Get(); !status.ok()) {
      std::ignore = lobby_.Send(&Lobby::Exit, room_name);
      return status;
    }
    connection.state() = Seat{name, room_name, *room};
    return {};
  }

  // While the room's mailbox is full this waits, and so the speaker's connection is read more slowly.
  static Status Say(const Connection& connection, const Buffer& text) {
    const auto* seat = std::any_cast<Seat>(&connection.state());
    if (seat == nullptr) return {StatusCode::kFailedPrecondition, "join a room first"};
    return seat->room.Send(&Room::Say, seat->name, text);
  }

  void Leave(const Connection& connection) {
    const auto* seat = std::any_cast<Seat>(&connection.state());
    if (seat == nullptr) return;
    std::ignore = seat->room.CallWithin(kNoTimeout, &Room::Remove, seat->name).Get();
    std::ignore = lobby_.Send(&Lobby::Exit, seat->room_name);
    connection.state().reset();
  }

 private:
  trpc::ActorSystem actors_;
  const trpc::ActorRef<Lobby> lobby_;
};

Status TellIfRefused(const Connection& connection, const Status& outcome) {
  return outcome.ok() ? outcome : trpc::SendTlv(connection, kRefused, Buffer(outcome.message()));
}

}  // namespace

Status Serve(trpc::App& app) {
  const auto chat = std::make_shared<Chat>(*app.runtime());
  auto service = std::make_unique<trpc::TlvService>("chat");
  service->On(kJoin, [chat](trpc::ServerContext& context, const Buffer& payload) {
    return TellIfRefused(context.connection(), chat->Join(context.connection(), payload));
  });
  service->On(kSay, [](trpc::ServerContext& context, const Buffer& text) {
    return TellIfRefused(context.connection(), Chat::Say(context.connection(), text));
  });
  return app.Serve(std::move(service), {.on_close = [chat](const Connection& connection) { chat->Leave(connection); }});
}

}  // namespace chat
