#pragma once

#include <cstddef>

namespace freshet {

inline constexpr std::size_t kCacheLine = 64;

// The line that is `line` lines after that of `place`.
[[gnu::always_inline]] inline void prefetch_line(const void* place, std::size_t line) {
  __builtin_prefetch(static_cast<const std::byte*>(place) + line * kCacheLine);
}

[[gnu::always_inline]] inline void prefetch_floats(const float* first, std::size_t count) {
  constexpr std::size_t kLineFloats = 16;
  for (std::size_t at = 0; at < count; at += kLineFloats) __builtin_prefetch(first + at);
  __builtin_prefetch(first + count - 1);
}

// For a buffer that is filled from front to back, and was last read on another core. Call it for
// each piece; it claims the memory that lies a little further on, which is slow to take back.
inline void claim_ahead(const void* piece, std::size_t bytes) {
  constexpr std::size_t kLead = 2048;
  for (std::size_t at = 0; at < bytes; at += kCacheLine) {
    __builtin_prefetch(static_cast<const char*>(piece) + kLead + at, 1);
  }
}

}  // namespace freshet
