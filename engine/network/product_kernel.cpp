// Eigen picks its instructions when it is compiled. So this file is compiled for each instruction
// set, with Eigen's namespace renamed. It must use no other inline code, or the linker could hand
// a wide copy of that to the rest of the program.

#include <Eigen/Core>

#include "engine/network/product.h"

namespace freshet {

void FRESHET_MULTIPLY(const Product& product) {
  using ByRows = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
  using ByColumns = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::ColMajor>;
  using Stride = Eigen::OuterStride<>;
  using Plain = Eigen::Map<const ByRows, Eigen::Unaligned, Stride>;
  using Transposed = Eigen::Map<const ByColumns, Eigen::Unaligned, Stride>;

  const auto& [left, right, data, rows, depth, columns, adds] = product;
  Eigen::Map<ByRows> out(data, rows, columns);
  if (!adds) out.setZero();
  const Plain plain_left(left.data, rows, depth, Stride(left.stride));
  const Plain plain_right(right.data, depth, columns, Stride(right.stride));
  if (left.transposed) {
    out.noalias() += Transposed(left.data, rows, depth, Stride(left.stride)) * plain_right;
  } else if (right.transposed) {
    out.noalias() += plain_left * Transposed(right.data, depth, columns, Stride(right.stride));
  } else {
    out.noalias() += plain_left * plain_right;
  }
}

}  // namespace freshet
