#pragma once

// Keeps the compiler from assuming anything about a function from its body.
#if defined(__clang__)
#define TRPC_OPAQUE [[gnu::noinline]]
#else
#define TRPC_OPAQUE [[gnu::noipa]]
#endif

// Marks a function that takes the address of a thread_local. A task may move to another thread whenever it waits, and
// a compiler that could see into the function, as it can with LTO, would keep the previous thread's address.
#define TRPC_READS_THREAD_LOCAL TRPC_OPAQUE
