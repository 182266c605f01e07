// The logistic loss of loss.h on vectors of floats, for the linear learners. Highway includes this
// once for each instruction set.
#if defined(FRESHET_OPTIM_LOGISTIC_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FRESHET_OPTIM_LOGISTIC_INL_H
#undef FRESHET_OPTIM_LOGISTIC_INL_H
#else
#define FRESHET_OPTIM_LOGISTIC_INL_H
#endif

#include <hwy/contrib/math/math-inl.h>
#include <hwy/highway.h>

#include <numbers>

HWY_BEFORE_NAMESPACE();
namespace freshet::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

// e^x to a few last places, with x held to ±87. Each example waits for this, and Highway's Exp()
// has a longer chain of steps. With x = k ln 2 + r, it is 2^k times the Taylor series of e^r.
template <class V>
HWY_INLINE V bounded_exp(V x) {
  const hn::DFromV<V> tag;
  const hn::RebindToSigned<decltype(tag)> integers;
  const auto all = [&](float value) HWY_ATTR { return hn::Set(tag, value); };
  // Adding this leaves k, with the bias of a float's exponent, in the lowest bits.
  constexpr float kRounder = 0x1.8p23F + 127;
  constexpr float kLn2High = 0x1.63p-1F;  // So short that its product with k is exact.
  constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);
  x = hn::Min(hn::Max(x, all(-87)), all(87));
  const V rounded = hn::MulAdd(x, all(std::numbers::log2e_v<float>), all(kRounder));
  const V k = rounded - all(kRounder);
  const V r = hn::NegMulAdd(k, all(kLn2Low), hn::NegMulAdd(k, all(kLn2High), x));
  const V square = r * r;
  const auto pair = [&](float even, float odd)
                        HWY_ATTR { return hn::MulAdd(r, all(odd), all(even)); };
  const V low = hn::MulAdd(square, pair(1.0F / 2, 1.0F / 6), r + all(1));
  const V high = hn::MulAdd(square, pair(1.0F / 720, 1.0F / 5040), pair(1.0F / 24, 1.0F / 120));
  return hn::MulAdd(square * square, high, low) *
         hn::BitCast(tag, hn::ShiftLeft<23>(hn::BitCast(integers, rounded)));
}

template <class V>
HWY_INLINE V sigmoid(V margins) {
  const V one = hn::Set(hn::DFromV<V>(), 1);
  return one / (one + bounded_exp(hn::Neg(margins)));
}

template <class V>
HWY_INLINE V logistic_loss(V margins, V labels) {
  const hn::DFromV<V> tag;
  return hn::Max(margins, hn::Zero(tag)) - margins * labels +
         hn::Log1p(tag, bounded_exp(hn::Neg(hn::Abs(margins))));
}

}  // namespace freshet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
