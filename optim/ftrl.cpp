#include "optim/ftrl.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "optim/ftrl.cpp"
#include <hwy/foreach_target.h>

#include "optim/ftrl_inl.h"

HWY_BEFORE_NAMESPACE();
namespace freshet::HWY_NAMESPACE {
namespace {

// Works from `at` in whole vectors, and returns where it stopped.
template <class D>
std::size_t update_from(D tag, std::size_t at, const FtrlParams& params,
                        std::span<const float> gradients, float* weights, float* accumulators,
                        float* linears) {
  const FtrlRule<D> rule(params);
  for (; at + hn::Lanes(tag) <= gradients.size(); at += hn::Lanes(tag)) {
    auto w = hn::LoadU(tag, weights + at);
    auto n = hn::LoadU(tag, accumulators + at);
    auto z = hn::LoadU(tag, linears + at);
    rule.step(hn::LoadU(tag, &gradients[at]), w, n, z);
    hn::StoreU(w, tag, weights + at);
    hn::StoreU(n, tag, accumulators + at);
    hn::StoreU(z, tag, linears + at);
  }
  return at;
}

void update(const FtrlParams& params, std::span<const float> gradients, float* weights,
            float* accumulators, float* linears) {
  const std::size_t done =
      update_from(hn::CappedTag<float, 8>(), 0, params, gradients, weights, accumulators, linears);
  update_from(hn::CappedTag<float, 1>(), done, params, gradients, weights, accumulators, linears);
}

}  // namespace
}  // namespace freshet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace freshet {

HWY_EXPORT(update);

void ftrl_update(const FtrlParams& params, std::span<const float> gradients,
                 std::span<float> weights, std::span<float> accumulators,
                 std::span<float> linears) {
  HWY_DYNAMIC_DISPATCH(update)
  (params, gradients, weights.data(), accumulators.data(), linears.data());
}

FtrlParams ftrl_params(const Optimizer& optimizer, float rate) {
  rate = std::max(rate, 1e-12F);
  return {.rate = rate,
          .power = -optimizer.learning_rate_power,
          .l1 = optimizer.l1,
          .l2 = optimizer.l2 + optimizer.beta / (2 * rate),
          .l2_shrinkage = optimizer.l2_shrinkage,
          .initial_accumulator = optimizer.initial_accumulator};
}

float ftrl_initial_linear(const FtrlParams& params, float weight) {
  if (weight == 0) return 0;
  const float divisor =
      std::pow(params.initial_accumulator, params.power) / params.rate + 2 * params.l2;
  return -(weight * divisor + std::copysign(params.l1, weight));
}

void raise_each(std::span<float> bases, float power, float limit) {
  for (float& base : bases) base = std::min(std::pow(base, power), limit);
}

}  // namespace freshet
#endif
