// Uses the runtime without the RPC layers.

#include "trpc/runtime/models/fiber.h"
#include "trpc/runtime/runtime.h"
#include "trpc/runtime/spawn.h"

int main() {
  const auto runtime = trpc::Runtime::Start(trpc::FiberModel());
  return runtime.ok() && trpc::Spawn(**runtime, [] { return 6 * 7; }).Get() == 42 ? 0 : 1;
}
