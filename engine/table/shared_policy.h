#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include "engine/table/entry.h"
#include "engine/table/shard.h"

namespace freshet {

// Of the values in a row. Readers call it too, so it must read with load_shared().
using SquaredNorm = std::function<double(TableId table, const float* row)>;

inline double sum_of_squares(const float* values, std::size_t count) {
  double sum = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const double value = load_shared(values[i]);
    sum += value * value;
  }
  return sum;
}

// What holds for all the tables of a set.
struct SharedPolicy {
  std::uint64_t memory_limit_bytes = 0;  // 0: none.
  SquaredNorm squared_norm{};            // Needed if keys can fade.
  Shard shard{};                         // The tables hold only its keys.
};

}  // namespace freshet
