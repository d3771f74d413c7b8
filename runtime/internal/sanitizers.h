#pragma once

#if defined(__has_feature)
#define TRPC_HAS_FEATURE(name) __has_feature(name)
#else
#define TRPC_HAS_FEATURE(name) 0
#endif

#if defined(__SANITIZE_ADDRESS__) || TRPC_HAS_FEATURE(address_sanitizer)
#define TRPC_ASAN 1
#include <sanitizer/asan_interface.h>
#include <sanitizer/lsan_interface.h>
#else
#define TRPC_ASAN 0
#endif

#if defined(__SANITIZE_THREAD__) || TRPC_HAS_FEATURE(thread_sanitizer)
#define TRPC_TSAN 1
#include <sanitizer/tsan_interface.h>
#else
#define TRPC_TSAN 0  // NOLINT(modernize-macro-to-enum): for #if.
#endif

#include <cstddef>

namespace trpc::internal {

inline constexpr bool kSanitized = TRPC_ASAN || TRPC_TSAN;

// Tells AddressSanitizer whether memory that we manage ourselves may be touched.
inline void Poison([[maybe_unused]] const void* data, [[maybe_unused]] size_t size) {
#if TRPC_ASAN
  __asan_poison_memory_region(data, size);
#endif
}
inline void Unpoison([[maybe_unused]] const void* data, [[maybe_unused]] size_t size) {
#if TRPC_ASAN
  __asan_unpoison_memory_region(data, size);
#endif
}

// Tells LeakSanitizer that a heap object is never freed on purpose.
inline void LeakOnPurpose([[maybe_unused]] const void* object) {
#if TRPC_ASAN
  __lsan_ignore_object(object);
#endif
}

}  // namespace trpc::internal
