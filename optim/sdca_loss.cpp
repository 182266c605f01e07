#include "optim/sdca_loss.h"

#include <limits>
#include <utility>

namespace freshet {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Mean {
  double value;
  double slope;
};

Mean logistic_mean(double margin) {
  const double odds_against = std::exp(-std::abs(margin));
  const double likelier = 1 / (1 + odds_against);
  return {margin >= 0 ? likelier : odds_against * likelier, odds_against * likelier * likelier};
}

Mean exponential(double margin) {
  const double mean = std::exp(std::min(margin, kMaxLogMean));
  return {mean, margin < kMaxLogMean ? mean : 0};
}

double x_log_x(double x) { return x > 0 ? x * std::log(x) : 0; }

// The change d in the dual at which mean(margin + curvature d) = implied - d, where `implied` is
// the label less the old dual. It is Newton's method on the new margin, inside a bracket.
template <Mean (*MeanAt)(double)>
double dual_change(double implied, double margin, double curvature) {
  // The step that passes this test is still taken, which squares the error.
  constexpr double kCloseEnough = 3e-4;
  constexpr int kMaxSteps = 200;
  double low = -kInfinity;
  double high = kInfinity;
  double last_stride = kInfinity;
  double at = margin;
  for (int steps = 0;; ++steps) {
    const Mean mean = MeanAt(at);
    const double excess = at - margin - curvature * (implied - mean.value);
    const double damping = 1 / (1 + curvature * mean.slope);
    const double stride = std::abs(excess * damping);
    if (stride <= kCloseEnough || steps == kMaxSteps) {
      return (implied - mean.value + mean.slope * (at - margin)) * damping;
    }
    // The excess rises at least as fast as the margin, so its root is within that distance.
    low = excess < 0 ? at : std::max(low, at - 2 * excess);
    high = excess > 0 ? at : std::min(high, at - 2 * excess);
    at -= excess * damping;
    const bool slow = stride > 0.9 * std::exchange(last_stride, stride);
    // A bracket may span many orders of magnitude, and this halves their number.
    if (slow || at <= low || at >= high) at = std::sinh((std::asinh(low) + std::asinh(high)) / 2);
  }
}

// The best change in the dual, if it had no bounds.
double free_change(LossType type, double dual, double label, double margin, double curvature) {
  if (type == LossType::kLogistic) {
    // This works with the smaller of the two probabilities, which a double holds in full.
    const double sign = label > 0.5 ? -1 : 1;
    const double implied = sign * (label - static_cast<double>(label > 0.5) - dual);
    return sign * dual_change<logistic_mean>(implied, sign * margin, curvature);
  }
  if (type == LossType::kPoisson) return dual_change<exponential>(label - dual, margin, curvature);
  const double rounding = smoothness(type);
  const double pull = (is_hinge(type) ? 2 * label - 1 : label) - margin - rounding * dual;
  // A hinge with no curvature takes an infinite step, which ends at the bound.
  return pull == 0 ? 0 : pull / (curvature + rounding);
}

}  // namespace

PrimalLoss primal_loss(LossType type, double margin, float label) {
  const Score scored = score<double>(type, margin, label);
  const double scale = type == LossType::kSquared ? 0.5 : 1;
  return {scale * scored.loss, scale * scored.gradient};
}

double dual_loss(LossType type, double dual, float label) {
  const double implied = label - dual;
  if (type == LossType::kLogistic) return x_log_x(implied) + x_log_x(1.0 - label + dual);
  if (type == LossType::kPoisson) return implied < 0 ? kInfinity : x_log_x(implied) - implied;
  if (type == LossType::kSquared) return dual * (dual / 2 - label);
  const double share = dual * (2 * label - 1);
  if (share < 0 || share > 1) return kInfinity;
  return type == LossType::kHinge ? -share : share * (share / 2 - 1);
}

double next_dual(LossType type, double dual, float label, double margin, double curvature) {
  return nearest_dual(type, dual + free_change(type, dual, label, margin, curvature), label);
}

}  // namespace freshet
