#pragma once

#include <cstddef>
#include <span>

#include "engine/support/huge_pages.h"

namespace freshet {

// Eigen treats the elements before an aligned address apart, so results repeat only if alignment
// does.
using AlignedFloats = HugeVector<float>;

// Row-major, with a fixed width. It keeps its memory.
class Matrix {
 public:
  explicit Matrix(std::size_t width) : width_(width) {}

  [[nodiscard]] std::size_t width() const { return width_; }
  [[nodiscard]] std::size_t height() const { return height_; }
  // What it held is left in place.
  void set_height(std::size_t height) {
    height_ = height;
    if (floats_.size() < height * width_) floats_.resize(height * width_);
  }

  float* operator[](std::size_t row) { return floats_.data() + row * width_; }
  const float* operator[](std::size_t row) const { return floats_.data() + row * width_; }
  std::span<float> rows(std::size_t begin, std::size_t end) {
    return {(*this)[begin], (*this)[end]};
  }
  std::span<float> all() { return rows(0, height_); }

 private:
  std::size_t width_;
  std::size_t height_ = 0;
  AlignedFloats floats_;
};

// Values on their way through a network, with the loss's gradient for each.
struct Signal {
  explicit Signal(std::size_t width) : value(width), gradient(width) {}

  [[nodiscard]] std::size_t width() const { return value.width(); }
  void set_height(std::size_t height, bool with_gradient) {
    value.set_height(height);
    if (with_gradient) gradient.set_height(height);
  }

  Matrix value;
  Matrix gradient;
};

}  // namespace freshet
