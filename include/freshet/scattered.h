#pragma once

// Scattered embeddings, as in tf.contrib.layers (Chen et al., arXiv:1504.04788). There are no rows,
// only one array of floats that the caller keeps. Each component of each value's embedding finds
// its place in it by a hash, so any vocabulary fits a fixed budget.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <variant>
#include <vector>

#include "freshet/bags.h"
#include "freshet/error.h"
#include "freshet/export.h"

namespace freshet {

// The integer 7 and the string "7" have different embeddings.
using ScatteredValue = std::variant<std::int64_t, std::string_view>;
using ScatteredValues =
    std::variant<std::span<const std::int64_t>, std::span<const std::string_view>>;

struct ScatteredOptions {
  std::uint64_t size = 0;     // Of the array.
  std::size_t dimension = 0;  // Of each output row.
  // For each output row, the `dimension` components that it takes. Empty: 0, 1 and so on.
  std::span<const std::int64_t> sampled_candidates{};
  // Gives each term a sign by its hash, so that collisions cancel. Use an odd size: with an even
  // one a place fixes its own sign, and nothing cancels.
  bool with_sign_hash = false;
  std::uint64_t hash_key = 0xDECAFCAFFE;  // Used as given, even 0.
  // Hashes as tf.contrib did without a key, in place of `hash_key`. It mixes badly, and serves only
  // to read such models.
  bool legacy_tf_contrib_hash = false;
};

// Indices count through all pieces of the array. They ascend, and none comes twice.
struct ScatteredGradient {
  std::vector<std::uint64_t> indices;
  std::vector<float> values;
};

// The places that a batch reads, found once for both the output and its gradient. It keeps no
// reference to its arguments, and any threads may share it. Calls throw ConfigError, naming the
// cause, for arguments that are misshapen.
class FRESHET_API ScatteredLookup {
 public:
  // A row for each value: scattered_embedding_lookup and _sampled_scattered_embedding_lookup.
  static ScatteredLookup each(const ScatteredOptions& options, ScatteredValues values);

  // A row for each bag, with `splits` as in KeyBags: scattered_embedding_lookup_sparse. An empty
  // bag holds the default value, which is tf.contrib's unless one is given.
  static ScatteredLookup combined(const ScatteredOptions& options, ScatteredValues values,
                                  std::span<const std::size_t> splits,
                                  BagCombiner combiner = BagCombiner::kMean,
                                  std::optional<ScatteredValue> default_value = {});

  // The sum of each bag, zeros for an empty one: _sampled_scattered_embedding_lookup_sparse.
  static ScatteredLookup summed(const ScatteredOptions& options, ScatteredValues values,
                                std::span<const std::size_t> splits);

  // The output, row by row.
  [[nodiscard]] std::vector<float> read(std::span<const float> params) const;
  // From an array in pieces, whose sizes differ by at most 1, with the longer ones first.
  [[nodiscard]] std::vector<float> read(std::span<const std::span<const float>> pieces) const;

  // With respect to the array, given the gradient with respect to the output.
  [[nodiscard]] ScatteredGradient gradient(std::span<const float> output_gradients) const;

  // The places that read() takes, by value and then by component.
  [[nodiscard]] std::span<const std::uint64_t> indices() const { return indices_; }

 private:
  ScatteredLookup(const ScatteredOptions& options, std::size_t rows);

  void add(const ScatteredOptions& options, std::size_t row, std::uint64_t code, float coefficient);
  template <class Visit>
  void for_each_term(Visit visit) const;

  std::uint64_t size_;
  std::size_t rows_;
  std::size_t dimension_;
  std::vector<std::size_t> row_of_value_;
  std::vector<std::uint64_t> indices_;
  std::vector<float> coefficients_;  // For each index.
};

}  // namespace freshet
