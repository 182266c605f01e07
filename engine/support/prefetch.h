#pragma once

#include <cstddef>

namespace freshet {

// For a buffer that is filled from front to back, and was last read on another core. Call it for
// each piece; it claims the memory that lies a little further on, which is slow to take back.
inline void claim_ahead(const void* piece, std::size_t bytes) {
  constexpr std::size_t kLead = 2048;
  constexpr std::size_t kCacheLine = 64;
  for (std::size_t at = 0; at < bytes; at += kCacheLine) {
    __builtin_prefetch(static_cast<const char*>(piece) + kLead + at, 1);
  }
}

}  // namespace freshet
