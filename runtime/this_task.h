#pragma once

#include "trpc/runtime/clock.h"

namespace trpc {

// Each of these lets other tasks use the thread meanwhile. On a thread outside every runtime they act on the thread.

void SleepUntil(TimePoint deadline);
inline void SleepFor(Duration duration) { SleepUntil(After(duration)); }
// Goes to the back of the queue.
void Yield();

}  // namespace trpc
