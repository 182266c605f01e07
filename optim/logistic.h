#pragma once

// The sigmoid and its loss in single precision, to a few last places. Each example waits for them,
// so they are inline and have no branch. They give the same bits on every machine, and for a float
// as for each lane of a FloatQuad.

#include <bit>
#include <cstdint>
#include <numbers>
#include <type_traits>

namespace freshet {

using FloatQuad = float __attribute__((vector_size(4 * sizeof(float))));

inline constexpr float kMaxExponent = 80;  // Keeps the results clear of denormals.

// e^x, with x held to ±kMaxExponent. For x = k ln 2 + r, that is 2^k times the Taylor series of
// e^r.
template <class Floats>
[[gnu::always_inline]] inline Floats bounded_exp(Floats x) {
  using BitsQuad = std::uint32_t __attribute__((vector_size(sizeof(FloatQuad))));
  using Bits = std::conditional_t<std::is_same_v<Floats, float>, std::uint32_t, BitsQuad>;
  // Adding this leaves k, with the bias of a float's exponent, in the lowest bits.
  constexpr float kRounder = 0x1.8p23F + 127;
  constexpr float kLn2High = 0x1.63p-1F;  // So short that its product with k is exact.
  constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);
  x = x < -kMaxExponent ? -kMaxExponent : x;
  x = x > kMaxExponent ? kMaxExponent : x;
  const Floats rounded = x * std::numbers::log2e_v<float> + kRounder;
  const Floats k = rounded - kRounder;
  const Floats r = x - k * kLn2High - k * kLn2Low;
  const Floats square = r * r;
  const Floats low = (r + 1.0F) + square * (r * (1.0F / 6) + 1.0F / 2);
  const Floats high = (r * (1.0F / 120) + 1.0F / 24) + square * (r * (1.0F / 5040) + 1.0F / 720);
  return (low + square * square * high) * std::bit_cast<Floats>(std::bit_cast<Bits>(rounded) << 23);
}

// ln(1 + x) for x from 0 to 1, as the series of 2 artanh(x / (2 + x)).
template <class Floats>
[[gnu::always_inline]] inline Floats log1p_of_fraction(Floats x) {
  const Floats s = x / (x + 2.0F);
  const Floats square = s * s;
  Floats sum = square * (2.0F / 13);
#pragma GCC unroll 5
  for (int odd = 11; odd > 1; odd -= 2) sum = square * (sum + 2 / static_cast<float>(odd));
  return s * (sum + 2.0F);
}

template <class Floats>
[[gnu::always_inline]] inline Floats sigmoid(Floats margin) {
  return 1.0F / (1.0F + bounded_exp(-margin));
}

// The loss for the label on the margin's own side: ln(1 + e^-|margin|).
template <class Floats>
[[gnu::always_inline]] inline Floats loss_if_right(Floats margin) {
  const Floats exponent = margin < -margin ? margin : -margin;
  return log1p_of_fraction(exponent < -kMaxExponent ? 0.0F : bounded_exp(exponent));
}

template <class Labels>
[[gnu::always_inline]] inline FloatQuad logistic_loss(FloatQuad margins, Labels labels) {
  return (margins > 0.0F ? margins : 0.0F) - margins * labels + loss_if_right(margins);
}

}  // namespace freshet
