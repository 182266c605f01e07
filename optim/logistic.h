#pragma once

// The sigmoid and its loss in single precision, to a few last places. Each example waits for them,
// so they are inline, and work on vectors, which takes no branch. They give the same bits on every
// machine.

#include <bit>
#include <cstdint>
#include <numbers>

namespace freshet {

using FloatQuad = float __attribute__((vector_size(4 * sizeof(float))));

constexpr FloatQuad quad_of(float value) { return FloatQuad{value, value, value, value}; }

inline constexpr float kMaxExponent = 80;  // Keeps the results clear of denormals.

// e^x, with x held to ±kMaxExponent. For x = k ln 2 + r, that is 2^k times the Taylor series of
// e^r.
[[gnu::always_inline]] inline FloatQuad bounded_exp(FloatQuad x) {
  using Bits = std::uint32_t __attribute__((vector_size(sizeof(FloatQuad))));
  // Adding this leaves k, with the bias of a float's exponent, in the lowest bits.
  constexpr float kRounder = 0x1.8p23F + 127;
  constexpr float kLn2High = 0x1.63p-1F;  // So short that its product with k is exact.
  constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);
  x = x < -kMaxExponent ? -kMaxExponent : x;
  x = x > kMaxExponent ? kMaxExponent : x;
  const FloatQuad rounded = x * std::numbers::log2e_v<float> + kRounder;
  const FloatQuad k = rounded - kRounder;
  const FloatQuad r = x - k * kLn2High - k * kLn2Low;
  const FloatQuad square = r * r;
  const FloatQuad low = (r + 1.0F) + square * (r * (1.0F / 6) + 1.0F / 2);
  const FloatQuad high = (r * (1.0F / 120) + 1.0F / 24) + square * (r * (1.0F / 5040) + 1.0F / 720);
  return (low + square * square * high) *
         std::bit_cast<FloatQuad>(std::bit_cast<Bits>(rounded) << 23);
}

// ln(1 + x) for x from 0 to 1, as the series of 2 artanh(x / (2 + x)).
[[gnu::always_inline]] inline FloatQuad log1p_of_fraction(FloatQuad x) {
  const FloatQuad s = x / (x + 2.0F);
  const FloatQuad square = s * s;
  FloatQuad sum = square * (2.0F / 13);
#pragma GCC unroll 5
  for (int odd = 11; odd > 1; odd -= 2) sum = square * (sum + 2 / static_cast<float>(odd));
  return s * (sum + 2.0F);
}

[[gnu::always_inline]] inline FloatQuad sigmoid(FloatQuad margin) {
  return 1.0F / (1.0F + bounded_exp(-margin));
}

// The loss for the label on the margin's own side: ln(1 + e^-|margin|).
[[gnu::always_inline]] inline FloatQuad loss_if_right(FloatQuad margin) {
  const FloatQuad exponent = margin < -margin ? margin : -margin;
  return log1p_of_fraction(exponent < -kMaxExponent ? 0.0F : bounded_exp(exponent));
}

[[gnu::always_inline]] inline FloatQuad logistic_loss(FloatQuad margins, FloatQuad labels) {
  return (margins > 0.0F ? margins : 0.0F) - margins * labels + loss_if_right(margins);
}

}  // namespace freshet
