// The FTRL rule on vectors. Highway includes this once for each instruction set.
#if defined(FRESHET_OPTIM_FTRL_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FRESHET_OPTIM_FTRL_INL_H
#undef FRESHET_OPTIM_FTRL_INL_H
#else
#define FRESHET_OPTIM_FTRL_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "optim/ftrl.h"
#include "optim/rounding_inl.h"

HWY_BEFORE_NAMESPACE();
namespace freshet::HWY_NAMESPACE {

// McMahan et al., "Ad Click Prediction: a View from the Trenches" (2013), with q for the power:
//   n' = n + g^2
//   z' = z + g + 2 l2_shrinkage w - (n'^q - n^q) w / rate
//   w' = (clamp(z', -l1, l1) - z') / (n'^q / rate + 2 l2),  or 0 where that divides by 0
// Gradients and state saturate far outside any useful range, so the state stays finite.
// kSquareRoot promises that q is 1/2, which takes a branch out of the loop.
template <bool kSquareRoot = false>
class FtrlRule {
 public:
  HWY_INLINE explicit FtrlRule(const FtrlParams& params)
      : inverse_rate_(1 / params.rate),
        l1_(params.l1),
        twice_l2_(2 * params.l2),
        twice_shrinkage_(2 * params.l2_shrinkage),
        power_(params.power) {}

  template <class Vector>
  HWY_INLINE void step(Vector gradient, Vector& w, Vector& n, Vector& z, Dither dither) const {
    const auto all = [](float value) HWY_ATTR { return hn::Set(hn::DFromV<Vector>(), value); };
    const Vector g = saturate(gradient, kMaxMagnitude);
    const Vector old_root = raise(n);
    n = hn::Min(n + g * g, all(kMaxState));
    const Vector root = raise(n);
    const Vector pull = (root - old_root) * w * all(inverse_rate_);
    z = saturate(dither.add(z, g + all(twice_shrinkage_) * w - pull), kMaxState);
    const Vector divisor = root * all(inverse_rate_) + all(twice_l2_);
    w = saturate(hn::IfThenElseZero(divisor > all(0), (saturate(z, l1_) - z) / divisor),
                 kMaxMagnitude);
  }

 private:
  static constexpr float kMaxMagnitude = 1e15F;  // Of a gradient or a weight.
  static constexpr float kMaxState = 1e37F;

  template <class Vector>
  HWY_INLINE static Vector saturate(Vector values, float limit) {
    const hn::DFromV<Vector> tag;
    return hn::Min(hn::Max(values, hn::Set(tag, -limit)), hn::Set(tag, limit));
  }

  template <class Vector>
  HWY_INLINE Vector raise(Vector bases) const {
    using D = hn::DFromV<Vector>;
    if (kSquareRoot || power_ == 0.5F) return hn::Sqrt(bases);
    std::array<float, hn::MaxLanes(D())> lanes;
    hn::StoreU(bases, D(), lanes.data());
    raise_each(lanes, power_, kMaxState);
    return hn::LoadU(D(), lanes.data());
  }

  float inverse_rate_;
  float l1_;
  float twice_l2_;
  float twice_shrinkage_;
  float power_;
};

}  // namespace freshet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
