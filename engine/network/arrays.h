#pragma once

// Eigen's views of a network's memory.

#include <Eigen/Core>
#include <span>

#include "engine/network/matrix.h"

namespace freshet {

using FloatRow = Eigen::Array<float, 1, Eigen::Dynamic>;

inline Eigen::Map<FloatRow> as_array(float* floats, std::size_t count) {
  return {floats, static_cast<Eigen::Index>(count)};
}
inline Eigen::Map<const FloatRow> as_array(const float* floats, std::size_t count) {
  return {floats, static_cast<Eigen::Index>(count)};
}
inline Eigen::Map<FloatRow> as_array(std::span<float> floats) {
  return as_array(floats.data(), floats.size());
}
inline Eigen::Map<FloatRow> row_of(Matrix& matrix, std::size_t row) {
  return as_array(matrix[row], matrix.width());
}

}  // namespace freshet
