#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "engine/config/settings.h"
#include "engine/formats/key_buffer.h"
#include "engine/formats/row.h"

namespace freshet {

struct FeatureOutput {
  KeyBuffer keys;
  std::uint64_t unknown_ids = 0;  // Outside their vocabulary or range, and so given key 0.
};

// For a network, a key names its feature rather than its table, and its step in a sequence rather
// than its occurrences.
constexpr std::size_t feature_of(const FeatureKey& key) { return key.table; }
constexpr std::uint16_t step_of(const FeatureKey& key) { return key.occurrences - 1; }

// One step of a plan. Each thread has its own, and the settings must outlive it.
class Feature {
 public:
  Feature() = default;
  Feature(const Feature&) = delete;
  Feature& operator=(const Feature&) = delete;
  virtual ~Feature() = default;

  // Adds the record's keys. Throws BadRecord.
  virtual void emit(const Row& row, FeatureOutput& out) = 0;
};

// Many IdFeatures that hash a STRING column exactly, in one loop.
std::unique_ptr<Feature> make_exact_ids(std::span<const FeatureSettings* const> features,
                                        const DataSettings& data);

using MakeFeature = std::unique_ptr<Feature>(const FeatureSettings&, const DataSettings&);
MakeFeature make_id_feature;
MakeFeature make_tag_feature;
MakeFeature make_lookup_feature;
MakeFeature make_combo_feature;
MakeFeature make_raw_feature;
MakeFeature make_expr_feature;
MakeFeature make_sequence_feature;
MakeFeature make_libsvm_features;
MakeFeature make_vw_features;

}  // namespace freshet
