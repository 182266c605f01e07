#pragma once

// TensorFlow saves a partitioned variable as slices. Its own entry lists them, and each has a
// further entry under a name that is made from the variable's name and the slice's extents.

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "sinks/bundle/tensor.h"

namespace freshet {

struct Extent {
  static constexpr std::int64_t kWhole = -1;

  std::int64_t start = 0;
  std::int64_t length = kWhole;
};

using Slice = std::vector<Extent>;  // For each dimension.

struct SlicedTensor {
  DataType type{};
  std::vector<std::int64_t> shape;
  std::vector<Slice> slices;
};

using SlicedTensors = std::map<std::string, SlicedTensor, std::less<>>;

// The entries that hold the tensor's rows, in order. Throws Error unless the slices are runs of
// whole rows that make up the tensor.
std::vector<TensorEntry> row_slices(std::string_view name, const SlicedTensor& tensor,
                                    const TensorEntries& entries);

}  // namespace freshet
