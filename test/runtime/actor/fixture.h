#pragma once

#include <gtest/gtest.h>

#include <chrono>
#include <memory>
#include <utility>
#include <vector>

#include "test/support/every_model.h"
#include "trpc/runtime/actor/actor_system.h"
#include "trpc/runtime/sync/event.h"

namespace trpc::test {

// Long enough for anything that is meant to happen.
inline constexpr std::chrono::seconds kPatience(60);

// An actor that does whatever it is sent.
struct Puppet : Actor {
  using Actor::CancelTimer;
  using Actor::RunAfter;
  using Actor::RunEvery;
  using Actor::Self;
  using Actor::StopSelf;

  void Note(int entry) { notes.push_back(entry); }
  std::vector<int> Notes() const { return notes; }

  std::vector<int> notes;
};
using PuppetRef = ActorRef<Puppet>;

inline void ExpectOk(const Status& status) { EXPECT_TRUE(status.ok()) << status; }

// Keeps an actor inside one handler, with an empty mailbox, until it is released or destroyed.
class Hold {
 public:
  explicit Hold(const PuppetRef& actor) {
    ExpectOk(actor.Send([events = events_](Puppet&) {
      events->entered.Set();
      events->released.Wait();
    }));
    events_->entered.Wait();
  }
  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;
  ~Hold() { Release(); }

  void Release() const { events_->released.Set(); }

 private:
  struct Events {
    Event entered;
    Event released;
  };
  std::shared_ptr<Events> events_ = std::make_shared<Events>();
};

class WithActors : public EveryModel {
 protected:
  PuppetRef Spawn(const ActorOptions& options = {}) { return *system_.SpawnWith<Puppet>(options); }
  static std::vector<int> NotesOf(const PuppetRef& actor) { return *actor.Call(&Puppet::Notes).Get(); }

  std::unique_ptr<Runtime> runtime_ = StartRuntime(2);
  ActorSystem system_{*runtime_, {.call_timeout = kPatience}};
};

}  // namespace trpc::test
