#pragma once

// The last step of every feature: one token or number becomes one key.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "engine/features/column.h"
#include "engine/features/feature.h"
#include "engine/support/hashing.h"

namespace freshet {

std::uint64_t vocabulary_key(const IdSettings& id, std::string_view text, FeatureOutput& out);

inline std::uint64_t identity_key(const IdSettings& id, std::int64_t value, FeatureOutput& out) {
  const auto key = static_cast<std::uint64_t>(value);
  if (id.num_buckets == 0 || key < id.num_buckets) return key;
  ++out.unknown_ids;
  return 0;
}

[[gnu::always_inline]] inline std::uint64_t token_key(const IdSettings& id, std::string_view token,
                                                      const Column& column, const Row& row,
                                                      FeatureOutput& out) {
  if (id.mode == IdSettings::Mode::kHash) return hash_bucket(fingerprint(token), id.modulus);
  if (id.mode == IdSettings::Mode::kVocabulary) return vocabulary_key(id, token, out);
  return identity_key(id, column.integer(token, row), out);
}

// The number of edges at or below the value. NaN goes to the last bucket. A binary search whose
// branches do not depend on the value.
inline std::size_t bucket_of(std::span<const float> edges, float value) {
  std::size_t first = 0;
  for (std::size_t candidates = edges.size() + 1; candidates > 1;) {
    const std::size_t half = candidates / 2;
    first += static_cast<std::size_t>(!(value < edges[first + half - 1])) * half;
    candidates -= half;
  }
  return first;
}

float normalize(Normalizer normalizer, float value);

// Adds a key whose weight came from the record, and so may be unfit for the model.
inline void emit_weighted(const FeatureSettings& feature, std::uint64_t key, float weight,
                          FeatureOutput& out) {
  if (!is_usable_value(weight)) {
    reject("{}: the value {} is not finite, or is beyond {:g}", feature.name, weight,
           kMaxFeatureValue);
  }
  out.keys.add(feature.table, key, weight);
}

// Scales and normalises the number at `position` of a vector, then adds its bucket or itself.
inline void emit_number(const FeatureSettings& feature, std::size_t position, float value,
                        FeatureOutput& out) {
  const NumberSettings& number = feature.number;
  if (number.scaled) value = (value - number.min) / number.range;
  if (number.normalizer != Normalizer::kNone) value = normalize(number.normalizer, value);
  if (number.boundaries.empty()) return emit_weighted(feature, position, value, out);
  const std::size_t buckets = number.boundaries.size() + 1;
  out.keys.add(feature.table, position * buckets + bucket_of(number.boundaries, value));
}

}  // namespace freshet
