#include "optim/ftrl.h"

#include <algorithm>
#include <cmath>

namespace freshet {

FtrlParams ftrl_params(const Optimizer& optimizer, float rate) {
  rate = std::max(rate, 1e-12F);
  return {.rate = rate,
          .power = -optimizer.learning_rate_power,
          .l1 = optimizer.l1,
          .l2 = optimizer.l2 + optimizer.beta / (2 * rate),
          .l2_shrinkage = optimizer.l2_shrinkage,
          .initial_accumulator = optimizer.initial_accumulator};
}

void ftrl_initial_linears(const FtrlParams& params, std::span<const float> weights,
                          float* linears) {
  constexpr float kMax = 1e37F;
  const float divisor =
      std::pow(params.initial_accumulator, params.power) / params.rate + 2 * params.l2;
  std::ranges::transform(weights, linears, [&](float weight) {
    if (weight == 0) return 0.0F;
    return std::clamp(-(weight * divisor + std::copysign(params.l1, weight)), -kMax, kMax);
  });
}

void raise_each(std::span<float> bases, float power, float limit) {
  for (float& base : bases) base = std::min(std::pow(base, power), limit);
}

}  // namespace freshet
