// Highway includes this once for each instruction set.
#if defined(FRESHET_OPTIM_SHARED_LANES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FRESHET_OPTIM_SHARED_LANES_INL_H
#undef FRESHET_OPTIM_SHARED_LANES_INL_H
#else
#define FRESHET_OPTIM_SHARED_LANES_INL_H
#endif

#include <hwy/highway.h>

#include <array>
#include <atomic>

#include "optim/under_tsan.h"

HWY_BEFORE_NAMESPACE();
namespace freshet::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// Stores floats that other threads are reading. One store lets the next load of
// the same vector go ahead, where several would make it wait for the cache.
template <class V>
HWY_INLINE void store_shared_lanes(V floats, float* to) {
  const hn::DFromV<V> tag;
  if constexpr (kUnderTsan) {
    std::array<float, hn::MaxLanes(tag)> lanes;
    hn::StoreU(floats, tag, lanes.data());
    for (const float lane : lanes) std::atomic_ref(*to++).store(lane, std::memory_order_relaxed);
  } else {
    hn::StoreU(floats, tag, to);
  }
}

}  // namespace freshet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
