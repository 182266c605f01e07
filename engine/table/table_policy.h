#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>

#include "engine/table/entry.h"
#include "engine/table/shard.h"

namespace freshet {

// In each of these, 0 is none.
struct TablePolicy {
  std::uint32_t filter_freq = 0;    // Occurrences before a key gets a row.
  std::uint64_t steps_to_live = 0;  // A key untouched for longer is gone.
  std::uint64_t init_capacity = 0;
  std::uint64_t max_capacity = 0;  // Waiting keys count too.

  // A key untouched for over `l2_idle_steps`, which must be positive, fades if half its squared
  // norm is below the threshold. It is then gone, like an expired one.
  float l2_weight_threshold = 0;
  std::uint64_t l2_idle_steps = 0;

  // Keys wait in a Bloom filter of this size, not in entries of their own.
  std::uint64_t bloom_keys = 0;
  float bloom_false_positives = 0;
};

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
