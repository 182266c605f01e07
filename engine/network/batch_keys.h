#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/features/example_batch.h"
#include "engine/network/lookup.h"
#include "engine/network/pooling.h"

namespace freshet {

// The keys of a batch, sorted by feature.
class BatchKeys {
 public:
  struct Occurrence {
    std::uint64_t key;
    float value;
    std::uint32_t example;
  };

  explicit BatchKeys(const Settings& settings);

  void assign(const ExampleBatch& batch);

  [[nodiscard]] std::span<const Occurrence> of(std::size_t feature) const {
    return features_[feature].keys;
  }
  // For each occurrence of a feature that is under attention.
  [[nodiscard]] std::span<const std::uint16_t> steps(std::size_t feature) const {
    return features_[feature].steps;
  }

 private:
  struct OneFeature {
    std::vector<Occurrence> keys;
    bool has_steps = false;
    std::vector<std::uint16_t> steps;
  };

  std::vector<OneFeature> features_;
};

// Numbers the distinct keys of one lookup, in the order in which they first occur.
class KeyIndex {
 public:
  // Empties the lookup, for at most this many occurrences.
  void begin(std::size_t occurrences, Lookup& lookup);
  // Adds the keys to the lookup, and replaces `terms` with one for each.
  void add(std::span<const BatchKeys::Occurrence> occurrences, Lookup& lookup,
           std::vector<Term>& terms);
  void end(Lookup& lookup) const;

 private:
  std::vector<std::uint32_t> slots_;  // A hash table of row numbers plus one.
  int shift_ = 0;
  std::uint32_t rows_ = 0;
};

}  // namespace freshet
