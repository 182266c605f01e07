#pragma once

// The convex losses as SDCA sees them. Class labels are from 0 to 1, and duals have TensorFlow's
// signs. The squared loss has its half here.

#include "optim/loss.h"

namespace freshet {

struct PrimalLoss {
  double value;
  double slope;
};

PrimalLoss primal_loss(LossType type, double margin, float label);

// The loss's conjugate at minus the dual. Outside its domain it is infinite, but for the logistic
// loss, which leaves out the logarithms that do not exist.
double dual_loss(LossType type, double dual, float label);

// The best dual for one example, given that a change d in it moves the margin by curvature * d.
double next_dual(LossType type, double dual, float label, double margin, double curvature);

// The nearest dual that the loss allows.
constexpr double nearest_dual(LossType type, double dual, double label) {
  if (type == LossType::kSquared) return dual;
  return std::min(type == LossType::kPoisson ? dual : std::max(dual, label - 1), label);
}

// One over the steepest curvature of the loss.
constexpr double smoothness(LossType type) {
  return type == LossType::kLogistic ? 4 : type == LossType::kHinge ? 0 : 1;
}

}  // namespace freshet
