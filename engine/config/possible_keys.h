#pragma once

#include <cstdint>
#include <optional>

#include "engine/config/feature_settings.h"
#include "engine/config/vocabulary.h"

namespace freshet {

// The rows that the feature would have in a fixed table. Nothing if there is no bound.
inline std::optional<std::uint64_t> possible_keys(const FeatureSettings& feature) {
  if (is_numeric(feature.type)) return feature.dimension * (feature.number.boundaries.size() + 1);
  const IdSettings& id = feature.id;
  if (id.vocabulary) return id.vocabulary->entries().size();
  const std::uint64_t keys = id.mode == IdSettings::Mode::kHash ? id.modulus : id.num_buckets;
  return keys == 0 || keys == kExactModulus ? std::nullopt : std::optional(keys);
}

}  // namespace freshet
