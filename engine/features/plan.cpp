#include "engine/features/plan.h"

#include <algorithm>
#include <bit>

#include "optim/combiner.h"

namespace freshet {
namespace {

std::unique_ptr<Feature> make_feature(const FeatureSettings& feature, const DataSettings& data) {
  switch (feature.type) {
    case FeatureType::kId:
      return make_id_feature(feature, data);
    case FeatureType::kRaw:
      return make_raw_feature(feature, data);
    case FeatureType::kTag:
      return make_tag_feature(feature, data);
    case FeatureType::kCombo:
      return make_combo_feature(feature, data);
    case FeatureType::kLookup:
      return make_lookup_feature(feature, data);
    case FeatureType::kExpr:
      return make_expr_feature(feature, data);
    case FeatureType::kLibsvm:
      return make_libsvm_features(feature, data);
    case FeatureType::kVw:
      return make_vw_features(feature, data);
    case FeatureType::kIdSequence:
    case FeatureType::kRawSequence:
      break;
  }
  return make_sequence_feature(feature, data);
}

bool is_exact_id(const FeatureSettings& feature, const DataSettings& data) {
  return feature.type == FeatureType::kId && feature.id.mode == IdSettings::Mode::kHash &&
         feature.id.modulus == kExactModulus &&
         data.fields[feature.inputs.front()].type == FieldType::kString;
}

bool gives_distinct_keys(const FeatureSettings& feature) {
  if (feature.type == FeatureType::kCombo) {
    return std::ranges::all_of(feature.input_separators, &std::string::empty);
  }
  return feature.type == FeatureType::kId || feature.type == FeatureType::kRaw ||
         feature.type == FeatureType::kExpr;
}

// Scales the weights from `begin` on, so that a plain sum gives their mean or sqrtn.
void pool(BagCombiner combiner, KeyBuffer& keys, std::size_t begin) {
  const auto dropped = std::ranges::remove_if(
      keys.from(begin), [&](FeatureKey key) { return !combiner_keeps(combiner, key.value); });
  keys.truncate(keys.size() - dropped.size());
  const double scale = combiner_scale(combiner, keys.from(begin), &FeatureKey::value);
  for (FeatureKey& key : keys.from(begin)) key.value = static_cast<float>(key.value * scale);
}

// A network finds each feature's tables and combines its keys by itself.
std::vector<FeatureSettings> for_network(std::vector<FeatureSettings> features) {
  for (std::size_t i = 0; i < features.size(); ++i) {
    features[i].table = static_cast<TableId>(i);
    features[i].combiner = Combiner::kSum;
    features[i].marks_steps = true;
  }
  return features;
}

}  // namespace

std::size_t RepeatMerger::merge(std::span<FeatureKey> keys) {
  if (keys.size() < 2) return keys.size();
  const int bits = std::min(static_cast<int>(std::bit_width(keys.size())) + 4, 18);
  if (slots_.size() < std::size_t{1} << bits || first_ > UINT32_MAX - keys.size()) {
    slots_.assign(std::max(slots_.size(), std::size_t{1} << bits), 0);
    first_ = 1;
  }
  std::uint32_t* slots = slots_.data();
  const std::uint32_t first = first_;
  std::uint32_t kept = 0;
  for (const FeatureKey& key : keys) {
    for (std::size_t slot = spread(key.table, key.key) >> (64 - bits);;
         slot = (slot + 1) % slots_.size()) {
      if (slots[slot] < first) [[likely]] {
        slots[slot] = first + kept;
        keys[kept++] = key;
        break;
      }
      FeatureKey& earlier = keys[slots[slot] - first];
      if (earlier.key == key.key && earlier.table == key.table) {
        earlier.value += key.value;
        ++earlier.occurrences;
        break;
      }
    }
  }
  first_ += kept;
  return kept;
}

Plan::Plan(const Settings& settings, Repeats repeats, const std::vector<bool>& skipped_features)
    : merges_(repeats == Repeats::kMerge) {
  std::span<const FeatureSettings> features = settings.features;
  if (settings.model.kind == ModelKind::kNetwork) {
    merges_ = false;
    features = network_features_ = for_network(settings.features);
  }
  std::vector<int> members(std::max(settings.tables.size(), features.size()));
  for (const FeatureSettings& feature : features) ++members[feature.table];

  for (const bool distinct : {true, false}) {
    std::vector<Step>& steps = distinct ? distinct_steps_ : other_steps_;
    std::vector<const FeatureSettings*> exact_ids;
    for (const FeatureSettings& feature : features) {
      if (!skipped_features.empty() && skipped_features[&feature - features.data()]) continue;
      if (distinct != (members[feature.table] == 1 && gives_distinct_keys(feature))) continue;
      if (is_exact_id(feature, settings.data)) {
        exact_ids.push_back(&feature);
      } else {
        steps.push_back({make_feature(feature, settings.data), feature.combiner});
      }
    }
    if (!exact_ids.empty()) {
      steps.push_back({make_exact_ids(exact_ids, settings.data), Combiner::kSum});
    }
  }
}

void Plan::run(const Row& row, FeatureOutput& out) {
  const auto run_steps = [&](const std::vector<Step>& steps) {
    for (const Step& step : steps) {
      const std::size_t begin = out.keys.size();
      step.feature->emit(row, out);
      if (step.combiner != Combiner::kSum) pool(bag_combiner(step.combiner), out.keys, begin);
    }
  };
  run_steps(distinct_steps_);
  if (other_steps_.empty()) return;
  const std::size_t begin = out.keys.size();
  run_steps(other_steps_);
  if (merges_) out.keys.truncate(begin + merger_.merge(out.keys.from(begin)));
}

}  // namespace freshet
