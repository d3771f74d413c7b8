#pragma once

// Marks a function that the sanitizers neither check nor count as entered.
#if defined(__clang__)
#define TRPC_UNSANITIZED __attribute__((disable_sanitizer_instrumentation, noinline))
#else
#define TRPC_UNSANITIZED __attribute__((no_sanitize("address", "thread")))
#endif
