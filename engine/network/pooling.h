#pragma once

// From rows to the vector of one feature in each example, and on into its group.

#include <cstdint>
#include <span>

#include "engine/network/matrix.h"

namespace freshet {

// The vector of an example is the sum of its terms' rows, each times its weight.
struct Term {
  std::uint32_t example;
  std::uint32_t row;
  float weight;
};

// Where the vectors go. Any signal may be null.
struct PoolTargets {
  Signal* side_by_side = nullptr;  // Takes each vector at `offset`.
  std::size_t offset = 0;
  Signal* sum = nullptr;
  Signal* squares = nullptr;  // Adds the square of each component.
};

// The terms are in the order of their examples. An example with none is left alone.
void pool(std::span<const Term> terms, const Matrix& rows, const PoolTargets& targets);

// Adds to the gradients of the rows, with those of a penalty of l2 / 2 times each vector's square.
void pool_backward(std::span<const Term> terms, const Matrix& rows, const PoolTargets& targets,
                   float l2, Matrix& gradients);

}  // namespace freshet
