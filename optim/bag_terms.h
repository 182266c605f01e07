#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "freshet/bags.h"

namespace freshet {

// Bags as weighted sums of rows. Each function throws ConfigError for an argument that is
// misshapen or not finite.
class BagTerms {
 public:
  BagTerms(const KeyBags& bags, std::size_t width);

  // Of each term: the keys that the combiner keeps, and the default key for an empty bag.
  [[nodiscard]] std::span<const std::int64_t> keys() const { return keys_; }

  // `rows` has a row for each term, and `output` one for each bag.
  void combine(std::span<const float> rows, std::span<float> output) const;
  // The gradient with respect to `rows`.
  [[nodiscard]] std::vector<float> gradients(std::span<const float> rows,
                                             std::span<const float> output_gradients) const;

 private:
  struct Term {
    std::size_t bag;
    float coefficient;
  };

  // What max_norm multiplies the row by.
  [[nodiscard]] double shrinkage(std::span<const float> row) const;

  std::size_t width_;
  std::size_t bags_;
  std::optional<float> max_norm_;
  std::vector<std::int64_t> keys_;
  std::vector<Term> terms_;
};

}  // namespace freshet
