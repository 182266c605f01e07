#include "optim/sdca.h"

#include <Eigen/Core>
#include <array>

#include "optim/sdca_loss.h"

namespace freshet {
namespace {

template <class T>
auto as_array(std::span<T> values) {
  using Array = Eigen::Array<std::remove_const_t<T>, Eigen::Dynamic, 1>;
  return Eigen::Map<std::conditional_t<std::is_const_v<T>, const Array, Array>>(values.data(),
                                                                                std::ssize(values));
}

// Four running sums, so that no addition waits for the one before it.
template <class Term>
double sum_of(std::size_t count, Term term) {
  std::array<double, 4> sums{};
  std::size_t i = 0;
  for (; i + 4 <= count; i += 4) {
    sums = {sums[0] + term(i), sums[1] + term(i + 1), sums[2] + term(i + 2), sums[3] + term(i + 3)};
  }
  for (; i < count; ++i) sums[0] += term(i);
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

template <class WeightOf>
double sparse_margin(const SdcaExample& example, const double* v, WeightOf weight_of) {
  const auto weight = [&](std::size_t i) { return weight_of(v[example.places[i]]); };
  if (example.values == nullptr) return sum_of(example.places.size(), weight);
  return sum_of(example.places.size(),
                [&](std::size_t i) { return weight(i) * example.values[i]; });
}

}  // namespace

void SdcaExample::compute_norm() {
  const auto squares = [](std::span<const float> all) {
    return sum_of(all.size(), [&](std::size_t i) { return double{all[i]} * all[i]; });
  };
  squared_norm = squares(dense) + (values == nullptr ? static_cast<double>(places.size())
                                                     : squares({values, places.size()}));
}

SdcaRule SdcaRule::shared_by(std::size_t partitions) const {
  SdcaRule rule = *this;
  rule.l2_ /= static_cast<double>(partitions);
  return rule;
}

double SdcaRule::penalty(std::span<const double> v) const {
  return l2_ * sum_of(v.size(), [&](std::size_t i) {
           const double size = std::abs(weight_of(v[i]));
           return size * (threshold_ + size / 2);
         });
}

double SdcaRule::dual_penalty(std::span<const double> v) const {
  return l2_ / 2 * sum_of(v.size(), [&](std::size_t i) { return std::pow(weight_of(v[i]), 2); });
}

double SdcaRule::margin(const SdcaExample& example, std::span<const double> v) const {
  const double sparse =
      threshold_ == 0 ? sparse_margin(example, v.data(), [](double weight) { return weight; })
                      : sparse_margin(example, v.data(), [&](double t) { return weight_of(t); });
  if (example.dense.empty()) return sparse;
  const auto unshrunk = as_array(v.first(example.dense.size()));
  const auto weights = unshrunk - unshrunk.max(-threshold_).min(threshold_);
  return sparse + (weights * as_array(example.dense).cast<double>()).sum();
}

void SdcaRule::add(const SdcaExample& example, double dual, std::span<double> v) const {
  const double scale = dual * (example.weight / l2_);
  if (example.values == nullptr) {
#pragma GCC unroll 4
    for (const std::uint32_t place : example.places) v[place] += scale;
  } else {
    const float* value = example.values;
    for (const std::uint32_t place : example.places) v[place] += scale * *value++;
  }
  if (example.dense.empty()) return;
  as_array(v.first(example.dense.size())) += scale * as_array(example.dense).cast<double>();
}

void SdcaRule::step(SdcaExample& example, double margin, std::span<double> v) const {
  const double dual = next_dual(loss_, example.dual, example.label, margin,
                                example.weight * example.squared_norm / l2_);
  set_dual(example, dual, v);
}

void SdcaRule::keep_in_domain(SdcaExample& example, std::span<double> v) const {
  set_dual(example, nearest_dual(loss_, example.dual, example.label), v);
}

void SdcaRule::set_dual(SdcaExample& example, double dual, std::span<double> v) const {
  if (dual != example.dual) add(example, dual - example.dual, v);
  example.dual = dual;
}

// An example, its features and its weights are three cache misses in a row, so each is asked for
// in its own stage.
void SdcaRule::visit(SdcaExamples order, std::span<double> v) const {
  constexpr std::size_t kCachedWeights = std::size_t{1} << 16;
  for (std::size_t i = 0; i < order.size(); ++i) {
    if (i + 12 < order.size()) {
      __builtin_prefetch(order[i + 12]);
      __builtin_prefetch(&order[i + 12]->weight);
      prefetch_features(*order[i + 6]);
      if (v.size() > kCachedWeights) {
#pragma GCC unroll 4
        for (const std::uint32_t place : order[i + 2]->places) __builtin_prefetch(&v[place], 1);
      }
    }
    step(*order[i], margin(*order[i], v), v);
  }
}

double SdcaRule::priority(const SdcaExample& example, std::span<const double> v) const {
  const double slope = primal_loss(loss_, margin(example, v), example.label).slope;
  return example.weight * std::sqrt(example.squared_norm + l2_ * smoothness(loss_)) *
         std::abs(example.dual + slope);
}

// As w = shrink(v), the penalties cancel out of the gap, and leave one term for each example that
// is never negative. So a sample of the examples estimates it well.
SdcaTotals SdcaRule::totals(const SdcaExample& example, std::span<const double> v) const {
  const double at = margin(example, v);
  const double loss = example.weight * primal_loss(loss_, at, example.label).value;
  return {loss, loss + weighted_dual_loss(example) + example.weight * example.dual * at,
          example.weight};
}

double SdcaRule::weighted_dual_loss(const SdcaExample& example) const {
  return example.weight == 0 ? 0 : example.weight * dual_loss(loss_, example.dual, example.label);
}

void prefetch_features(const SdcaExample& example) {
  constexpr std::size_t kPerLine = 16;
  constexpr std::size_t kMost = 16 * kPerLine;  // The processor follows a longer run by itself.
  const std::size_t count = std::min(example.places.size(), kMost);
  for (std::size_t i = 0; i + 1 < count + kPerLine && count > 0; i += kPerLine) {
    const std::size_t at = std::min(i, count - 1);
    __builtin_prefetch(&example.places[at]);
    if (example.values != nullptr) __builtin_prefetch(example.values + at);
  }
  asm volatile("");  // Or GCC takes this function to have no effect, and drops the calls.
}

}  // namespace freshet
