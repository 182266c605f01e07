#pragma once

#include <hwy/base.h>

namespace freshet {

// Processors load and store each lane of a vector whole, so threads may share floats that way.
// ThreadSanitizer does not know it, and is shown an atomic access for each.
#if HWY_IS_TSAN || defined(__SANITIZE_THREAD__)
inline constexpr bool kUnderTsan = true;
#else
inline constexpr bool kUnderTsan = false;
#endif

}  // namespace freshet
