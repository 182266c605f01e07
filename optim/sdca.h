#pragma once

// Proximal stochastic dual coordinate ascent (Shalev-Shwartz and Zhang, arXiv:1309.2375) on
//
//   P(w) = sum_i s_i loss(w . x_i, y_i) + l1 |w|_1 + l2 |w|^2 / 2
//
// It keeps v = sum_i s_i dual_i x_i / l2, and the model is w = shrink(v).

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "optim/loss.h"
#include "optim/random.h"

namespace freshet {

// A view of one example's features, with its dual.
struct SdcaExample {
  std::span<const std::uint32_t> places;  // In v. None repeats.
  const float* values = nullptr;          // For each place. Null: all are 1.
  std::span<const float> dense;           // For the first places of v.
  double squared_norm = 0;
  double dual = 0;
  float label = 0;
  float weight = 1;

  void compute_norm();
};

using SdcaExamples = std::span<SdcaExample* const>;

constexpr double shrink(double unshrunk, double threshold) {
  return unshrunk - std::min(std::max(unshrunk, -threshold), threshold);
}

// Sums over examples, each under its weight.
struct SdcaTotals {
  double loss = 0;
  double gap = 0;
  double weight = 0;

  SdcaTotals operator+(const SdcaTotals& more) const {
    return {loss + more.loss, gap + more.gap, weight + more.weight};
  }
  [[nodiscard]] double mean_gap() const { return weight > 0 ? std::max(gap, 0.0) / weight : 0; }
};

// The steps of the method, on the caller's v.
class SdcaRule {
 public:
  SdcaRule(LossType loss, double l1, double l2) : loss_(loss), threshold_(l1 / l2), l2_(l2) {}

  // For one of `partitions` trainers whose changes will be added up, by CoCoA+ (Ma et al.,
  // arXiv:1502.03508). It moves its copy of v that many times as far as its own change.
  [[nodiscard]] SdcaRule shared_by(std::size_t partitions) const;

  [[nodiscard]] double weight_of(double unshrunk) const { return shrink(unshrunk, threshold_); }
  [[nodiscard]] double penalty(std::span<const double> v) const;
  [[nodiscard]] double dual_penalty(std::span<const double> v) const;
  [[nodiscard]] double margin(const SdcaExample& example, std::span<const double> v) const;

  // Adds to v what this much of the example's dual is worth.
  void add(const SdcaExample& example, double dual, std::span<double> v) const;
  // Makes the example's dual the best for its current margin, and v follow.
  void step(SdcaExample& example, double margin, std::span<double> v) const;
  // Moves a dual that has left its domain to the edge, and v with it.
  void keep_in_domain(SdcaExample& example, std::span<double> v) const;
  // Steps on each in turn.
  void visit(SdcaExamples order, std::span<double> v) const;

  // How much the example deserves a visit (Csiba et al., arXiv:1502.08053).
  [[nodiscard]] double priority(const SdcaExample& example, std::span<const double> v) const;
  [[nodiscard]] SdcaTotals totals(const SdcaExample& example, std::span<const double> v) const;
  [[nodiscard]] double weighted_dual_loss(const SdcaExample& example) const;

 private:
  void set_dual(SdcaExample& example, double dual, std::span<double> v) const;

  LossType loss_;
  double threshold_;
  double l2_;
};

// Asks for the features of an example whose own fields are already in the cache.
void prefetch_features(const SdcaExample& example);

}  // namespace freshet
