#pragma once

#include <cstddef>

namespace freshet {

// out += left * right, or out = left * right, for row-major matrices. At most one of the factors
// is read transposed, and the sizes are those after that.
struct Product {
  struct Factor {
    const float* data;
    std::ptrdiff_t stride;
    bool transposed = false;
  };

  Factor left;
  Factor right;
  float* out;  // Its rows are `columns` apart.
  std::ptrdiff_t rows;
  std::ptrdiff_t depth;
  std::ptrdiff_t columns;
  bool adds = false;
};

// With the widest instructions that the processor has.
void multiply(const Product& product);

// product_kernel.cpp, as it is compiled for each instruction set.
void multiply_portable(const Product& product);
void multiply_avx2(const Product& product);
void multiply_avx512(const Product& product);

}  // namespace freshet
