#pragma once

#include <cstdint>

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

}  // namespace freshet
