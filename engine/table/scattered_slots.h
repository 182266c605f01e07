#pragma once

#include <cstdint>

#include "engine/support/hashing.h"

namespace freshet {

// Where one component of a value's embedding lies in a flat array, as tf.contrib's scattered
// lookups have it (Chen et al., arXiv:1504.04788).
struct ScatteredSlot {
  std::uint64_t index;
  float sign;
};

// `code` is an integer value itself, or a string's fingerprint. The legacy combiner mixes badly,
// and serves only to read models that tf.contrib trained without a hash key.
constexpr ScatteredSlot scattered_slot(std::uint64_t hash_key, std::uint64_t component,
                                       std::uint64_t code, std::uint64_t size,
                                       bool legacy = false) {
  const auto combine = legacy ? combine_as_tf_contrib : combine_fingerprints;
  const std::uint64_t hash = combine(combine(hash_key, component), code);
  return {hash % size, hash % 2 == 0 ? -1.0F : 1.0F};
}

}  // namespace freshet
