#pragma once

#include <algorithm>
#include <cmath>

#include "optim/logistic.h"

namespace freshet {

// In the hinges, m is the margin for label 1, and minus the margin for label 0.
enum class LossType {
  kLogistic,        // Cross entropy of sigmoid(margin), for a label in [0, 1].
  kSquared,         // (margin - label)^2, with no half.
  kSigmoidSquared,  // (sigmoid(margin) - label)^2.
  kHinge,           // max(0, 1 - m).
  kSmoothHinge,     // The hinge with its corner rounded off between m = 0 and 1.
  kPoisson,         // e^margin - label margin, for a label that is not negative.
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

constexpr bool is_hinge(LossType type) {
  return type == LossType::kHinge || type == LossType::kSmoothHinge;
}
constexpr bool is_classification(LossType type) {
  return type == LossType::kLogistic || is_hinge(type);
}

// Beyond this margin, a Poisson mean stops growing, so that it fits a float.
inline constexpr double kMaxLogMean = 85;

// Real is the precision of the sigmoid and its logarithm.
template <class Real = float>
Score score(LossType type, double margin, float label) {
  const float logit = bounded_float(margin);
  if (type == LossType::kLogistic || type == LossType::kSigmoidSquared) {
    Real probability = 0;
    Real least_loss = 0;
    if constexpr (sizeof(Real) == sizeof(float)) {
      probability = sigmoid(quad_of(logit))[0];
      least_loss = loss_if_right(quad_of(logit))[0];
    } else {
      const Real odds_against = std::exp(-std::abs(margin));
      probability = (margin >= 0 ? 1 : odds_against) / (1 + odds_against);
      least_loss = std::log(1 + odds_against);
    }
    const auto prediction = static_cast<float>(probability);
    const double error = probability - label;
    if (type == LossType::kSigmoidSquared) {
      return {prediction, logit, error * error, 2 * error * probability * (1 - probability)};
    }
    return {prediction, logit, (margin + std::abs(margin)) / 2 - margin * label + least_loss,
            error};
  }
  if (type == LossType::kSquared) {
    const double error = margin - label;
    return {logit, logit, error * error, 2 * error};
  }
  if (type == LossType::kPoisson) {
    const double log_mean = std::min(margin, kMaxLogMean);
    const double mean = std::exp(log_mean);
    return {bounded_float(mean), logit, mean - label * log_mean, mean - label};
  }
  const double sign = 2 * label - 1;
  const double shortfall = std::max(1 - sign * margin, 0.0);
  if (type == LossType::kHinge) return {logit, logit, shortfall, shortfall > 0 ? -sign : 0};
  const double slope = std::min(shortfall, 1.0);
  return {logit, logit, slope * (shortfall - slope / 2), -sign * slope};
}

}  // namespace freshet
