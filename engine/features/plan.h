#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "engine/features/feature.h"
#include "freshet/bags.h"

namespace freshet {

// Of any but max and min, which pool only the parts of a raw cell.
constexpr BagCombiner bag_combiner(Combiner combiner) {
  return combiner == Combiner::kSum    ? BagCombiner::kSum
         : combiner == Combiner::kMean ? BagCombiner::kMean
                                       : BagCombiner::kSqrtn;
}

// Adds up the keys that repeat within one example, keeping the order of first occurrence.
class RepeatMerger {
 public:
  // Returns how many keys remain at the front.
  std::size_t merge(std::span<FeatureKey> keys);

 private:
  // A hash table of keys by their running numbers. A number below `first_` is from an earlier
  // example and marks a free slot, so the table is never cleared.
  std::vector<std::uint32_t> slots_;
  std::uint32_t first_ = 1;
};

// The features of a config as a flat list of steps. Training and prediction both run it. Each
// thread has its own, and the settings must outlive it.
class Plan {
 public:
  enum class Repeats { kMerge, kKeep };

  Plan(const Settings& settings, Repeats repeats, const std::vector<bool>& skipped_features);

  // Adds the keys of one example. Throws BadRecord.
  void run(const Row& row, FeatureOutput& out);

 private:
  struct Step {
    std::unique_ptr<Feature> feature;
    Combiner combiner;
  };

  std::vector<FeatureSettings> network_features_;
  std::vector<Step> distinct_steps_;  // No key of these can repeat.
  std::vector<Step> other_steps_;
  bool merges_;
  RepeatMerger merger_;
};

}  // namespace freshet
