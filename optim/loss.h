#pragma once

#include <algorithm>
#include <cmath>

namespace freshet {

enum class LossType {
  kLogistic,        // Cross entropy of sigmoid(margin), for a label in [0, 1].
  kSquared,         // (margin - label)^2, with no half.
  kSigmoidSquared,  // (sigmoid(margin) - label)^2.
};

struct Score {
  float prediction;
  float margin;
  double loss;
  double gradient;  // Of the loss, with respect to the margin.
};

// Narrows to a float that is never infinite.
constexpr float bounded_float(double value) {
  constexpr double kLimit = 1e37;
  return static_cast<float>(std::clamp(value, -kLimit, kLimit));
}

constexpr bool is_classification(LossType type) { return type == LossType::kLogistic; }

inline Score score(LossType type, double margin, float label) {
  if (type == LossType::kSquared) {
    const double error = margin - label;
    return {bounded_float(margin), bounded_float(margin), error * error, 2 * error};
  }
  const float logit = bounded_float(margin);
  const float odds_against = std::exp(-std::abs(logit));
  const float probability = (margin >= 0 ? 1 : odds_against) / (1 + odds_against);
  const double error = probability - label;
  if (type == LossType::kSigmoidSquared) {
    return {probability, logit, error * error, 2 * error * probability * (1 - probability)};
  }
  return {probability, logit, std::max(margin, 0.0) - margin * label + std::log(1 + odds_against),
          error};
}

}  // namespace freshet
