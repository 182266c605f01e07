#include "engine/network/batch_keys.h"

#include <bit>

namespace freshet {

BatchKeys::BatchKeys(const Settings& settings) : features_(settings.features.size()) {
  for (const EmbeddingSettings& embedding : settings.model.network.embeddings) {
    if (!embedding.attention.empty()) features_[embedding.feature].has_steps = true;
  }
}

void BatchKeys::assign(const ExampleBatch& batch) {
  for (OneFeature& feature : features_) {
    feature.keys.clear();
    feature.steps.clear();
  }
  const FeatureKey* const keys = batch.features.keys.all().data();
  const FeatureKey* key = keys;
  for (std::uint32_t example = 0; example < batch.examples.size(); ++example) {
    for (const FeatureKey* end = keys + batch.examples[example].keys_end; key != end; ++key) {
      OneFeature& feature = features_[feature_of(*key)];
      feature.keys.push_back({key->key, key->value, example});
      if (feature.has_steps) feature.steps.push_back(step_of(*key));
    }
  }
}

void KeyIndex::begin(std::size_t occurrences, Lookup& lookup) {
  const auto bits = static_cast<int>(std::bit_width(3 * occurrences + 1));
  slots_.assign(std::size_t{1} << bits, 0);
  shift_ = 64 - bits;
  rows_ = 0;
  lookup.keys.resize(occurrences);
  lookup.counts.assign(occurrences, 0);
}

// Whether a key is new is as good as random, so only a collision takes a branch.
void KeyIndex::add(std::span<const BatchKeys::Occurrence> occurrences, Lookup& lookup,
                   std::vector<Term>& terms) {
  terms.resize(occurrences.size());
  Term* term = terms.data();
  std::uint32_t* const slots = slots_.data();
  std::uint64_t* const keys = lookup.keys.data();
  std::uint32_t* const counts = lookup.counts.data();
  const std::size_t mask = slots_.size() - 1;
  const int shift = shift_;
  std::uint32_t rows = rows_;
  for (const auto [key, value, example] : occurrences) {
    keys[rows] = key;
    std::uint32_t row = 0;
    std::size_t slot = spread(0, key) >> shift;
    for (;; slot = (slot + 1) & mask) {
      row = std::min(slots[slot] - 1, rows);  // A free slot gives the next row.
      if (keys[row] == key) [[likely]]
        break;
    }
    slots[slot] = row + 1;
    rows += static_cast<std::uint32_t>(row == rows);
    ++counts[row];
    *term++ = {example, row, value};
  }
  rows_ = rows;
}

void KeyIndex::end(Lookup& lookup) const {
  lookup.keys.resize(rows_);
  lookup.counts.resize(rows_);
}

}  // namespace freshet
