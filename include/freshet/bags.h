#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace freshet {

// How vectors e with weights w become one: sum(w e), over 1, sum(w) or sqrt(sum(w^2)). The last two
// leave out weights that are not positive.
enum class BagCombiner { kSum, kMean, kSqrtn };

// Lists of keys whose rows are combined, as in TensorFlow's safe_embedding_lookup_sparse. Here a
// negative key is a key like any other.
struct KeyBags {
  std::span<const std::int64_t> keys;
  // Bag i has the keys from splits[i] up to splits[i + 1]. They rise from 0 to the number of keys.
  std::span<const std::size_t> splits;
  std::span<const float> weights{};  // One for each key. Empty: all are 1.
  BagCombiner combiner = BagCombiner::kMean;
  std::optional<std::int64_t> default_key{};  // Stands in for an empty bag, which else gives zeros.
  std::optional<float> max_norm{};            // A longer row is read as scaled down to this length.
};

}  // namespace freshet
