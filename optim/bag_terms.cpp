#include "optim/bag_terms.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "optim/checks.h"
#include "optim/combiner.h"

namespace freshet {
namespace {

double dot(std::span<const float> left, std::span<const float> right) {
  return std::inner_product(left.begin(), left.end(), right.begin(), 0.0, std::plus(),
                            std::multiplies<double>());
}

}  // namespace

BagTerms::BagTerms(const KeyBags& bags, std::size_t width)
    : width_(width), bags_(bags.splits.size() - 1), max_norm_(bags.max_norm) {
  check_splits(bags.splits, bags.keys.size());
  if (!bags.weights.empty()) check_shape("weights", bags.weights.size(), bags.keys.size(), 1);
  check_finite("weights", bags.weights);
  if (max_norm_) check_within("max_norm", *max_norm_, 1e-12F, INFINITY);

  std::vector<float> weights;
  for (std::size_t bag = 0; bag < bags_; ++bag) {
    weights.clear();
    for (std::size_t i = bags.splits[bag]; i < bags.splits[bag + 1]; ++i) {
      const float weight = bags.weights.empty() ? 1 : bags.weights[i];
      if (!combiner_keeps(bags.combiner, weight)) continue;
      keys_.push_back(bags.keys[i]);
      weights.push_back(weight);
    }
    if (weights.empty() && bags.default_key) {
      keys_.push_back(*bags.default_key);
      weights.push_back(1);
    }
    const double scale = combiner_scale(bags.combiner, weights);
    for (const float weight : weights) terms_.push_back({bag, static_cast<float>(weight * scale)});
  }
}

void BagTerms::combine(std::span<const float> rows, std::span<float> output) const {
  check_shape("output", output.size(), bags_, width_);
  std::ranges::fill(output, 0.0F);
  for (std::size_t i = 0; i < terms_.size(); ++i) {
    const auto row = rows.subspan(i * width_, width_);
    const auto sum = output.subspan(terms_[i].bag * width_, width_);
    const auto factor = static_cast<float>(terms_[i].coefficient * shrinkage(row));
    for (std::size_t j = 0; j < width_; ++j) sum[j] += factor * row[j];
  }
}

std::vector<float> BagTerms::gradients(std::span<const float> rows,
                                       std::span<const float> output_gradients) const {
  check_shape("output_gradients", output_gradients.size(), bags_, width_);
  check_finite("output_gradients", output_gradients);
  std::vector<float> result(rows.size());
  for (std::size_t i = 0; i < terms_.size(); ++i) {
    const auto row = rows.subspan(i * width_, width_);
    const auto gradient = output_gradients.subspan(terms_[i].bag * width_, width_);
    const double shrunk = shrinkage(row);
    // A row that is cut to length gains nothing from moving along itself.
    const double along = shrunk < 1 ? dot(row, gradient) / dot(row, row) : 0;
    for (std::size_t j = 0; j < width_; ++j) {
      result[i * width_ + j] =
          static_cast<float>(terms_[i].coefficient * shrunk * (gradient[j] - along * row[j]));
    }
  }
  return result;
}

double BagTerms::shrinkage(std::span<const float> row) const {
  if (!max_norm_) return 1;
  const double length = std::sqrt(dot(row, row));
  return length > *max_norm_ ? *max_norm_ / length : 1;
}

}  // namespace freshet
