#include "engine/model/lane_head.h"

#include <algorithm>
#include <cmath>

namespace freshet {
namespace {

// A float sum of squares of this size stops growing long before it could overflow.
constexpr double kMaxGradient = 1e12;

// Of a perfect prediction, where that depends on the size of the label.
double least_loss(LossType loss, double label) {
  return loss == LossType::kPoisson && label > 0 ? label - label * std::log(label) : 0;
}

}  // namespace

Score LaneHead::score(const PerLane<float>& margins, float label) const {
  return freshet::score(loss_, mixer_.mix(bounded(margins)), label);
}

[[gnu::flatten]] PerLane<float> LaneHead::learn(const PerLane<float>& margins,
                                                const Example& example) {
  PerLane<float> gradients{};
  if (example.weight == 0) return gradients;
  const PerLane<float> predicted = bounded(margins);
  labels_.observe(example.label);
  const double gradient_weight = double{example.weight} / labels_.gradient_unit();
  const double least = least_loss(loss_, example.label);
  PerLane<double> losses;
  for (std::size_t lane = 0; lane < kLaneCount; ++lane) {
    const Score own = freshet::score(loss_, predicted[lane], example.label);
    losses[lane] = (own.loss - least) * example.weight;
    gradients[lane] =
        static_cast<float>(std::clamp(own.gradient * gradient_weight, -kMaxGradient, kMaxGradient));
  }
  mixer_.observe(losses);
  return gradients;
}

float LaneHead::mix_and_observe(const PerLane<float>& margins, const PerLane<float>& losses,
                                float weight) {
  const float margin = bounded_float(mixer_.mix(margins));
  PerLane<double> weighted;
  for (std::size_t lane = 0; lane < kLaneCount; ++lane)
    weighted[lane] = double{losses[lane]} * weight;
  if (weight != 0) mixer_.observe(weighted);
  return margin;
}

void LaneHead::save(Tensors& tensors) const {
  labels_.save(tensors);
  mixer_.save(tensors);
}

void LaneHead::restore(const Tensors& tensors) {
  labels_.restore(tensors);
  mixer_.restore(tensors);
}

PerLane<float> LaneHead::bounded(PerLane<float> margins) const {
  const float limit = labels_.max_margin();
  for (float& margin : margins) margin = std::min(margin, limit);
  return margins;
}

}  // namespace freshet
