#pragma once

// Marks a function that takes the address of a thread_local. A task may move to another thread whenever it waits, and
// a compiler that could see into the function, as it can with LTO, would keep the previous thread's address.
#if defined(__clang__)
#define TRPC_READS_THREAD_LOCAL [[gnu::noinline]]
#else
#define TRPC_READS_THREAD_LOCAL [[gnu::noipa]]
#endif
