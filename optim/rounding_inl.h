// Highway includes this once for each instruction set.
#if defined(FRESHET_OPTIM_ROUNDING_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FRESHET_OPTIM_ROUNDING_INL_H
#undef FRESHET_OPTIM_ROUNDING_INL_H
#else
#define FRESHET_OPTIM_ROUNDING_INL_H
#endif

#include <hwy/highway.h>

#include <cstdint>
#include <limits>

HWY_BEFORE_NAMESPACE();
namespace freshet::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// After many updates a step is smaller than a float's last place. Plain rounding would then drop
// the small steps of non-clicks and keep the large ones of clicks. This shifts each sum by up to
// half a place either way before it is rounded, so that on average no step is lost.
class Dither {
 public:
  // Any number that changes from one update to the next.
  explicit Dither(std::uint64_t update)
      : places_(static_cast<float>(static_cast<std::int64_t>(update * 0x9E3779B97F4A7C15) >> 44) *
                0x1p-43F) {}

  template <class V>
  [[nodiscard]] HWY_INLINE V add(V sum, V step) const {
    const hn::DFromV<V> tag;
    const V power_of_two = hn::And(sum, hn::Set(tag, std::numeric_limits<float>::infinity()));
    return sum +
           (step + hn::IfThenZeroElse(step == hn::Zero(tag), power_of_two * hn::Set(tag, places_)));
  }

 private:
  float places_;  // As a share of the power of two at or below the sum.
};

}  // namespace freshet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
