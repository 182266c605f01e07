#pragma once

#include <cstddef>
#include <span>

#include "freshet/optimizer.h"

namespace freshet {

// In TensorFlow's terms. McMahan's beta and lambda2 enter as l2 = (lambda2 + beta / rate) / 2.
struct FtrlParams {
  float rate = 0.1F;
  float power = 0.5F;  // Minus TensorFlow's learning_rate_power.
  float l1 = 0;
  float l2 = 0;
  float l2_shrinkage = 0;
  float initial_accumulator = 0.1F;
};

// At this rate, or the smallest that the rule can divide by.
FtrlParams ftrl_params(const Optimizer& optimizer, float rate);

// The linear terms with which a zero gradient leaves a new row's weights where they are.
void ftrl_initial_linears(const FtrlParams& params, std::span<const float> weights, float* linears);

inline float ftrl_initial_linear(const FtrlParams& params, float weight) {
  float linear = 0;
  ftrl_initial_linears(params, {&weight, 1}, &linear);
  return linear;
}

// Raises each to the power, up to a limit.
void raise_each(std::span<float> bases, float power, float limit);

}  // namespace freshet
