#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <vector>

#include "engine/table/table_walk.h"

namespace freshet {

// A key, and how often a batch has it.
struct CountedKey {
  std::uint64_t key;
  std::uint32_t count;
  std::uint32_t table;
};

// Counts and admits the distinct keys of a batch. It keeps its memory.
class BatchTouch {
 public:
  explicit BatchTouch(TableSet& tables) : tables_(tables) {}

  void add(CountedKey counted) {
    constexpr std::uint32_t kMost = std::numeric_limits<std::uint16_t>::max();
    FeatureKey key{counted.key, 1, static_cast<TableId>(counted.table), kMost};
    for (; counted.count > kMost; counted.count -= kMost) tables_.touch(key);
    key.occurrences = static_cast<std::uint16_t>(counted.count);
    keys_.push_back(key);
  }

  // The row of each key that was added since the last call, or `no_row` for one that waits. They
  // stay where they are until the tables change.
  std::span<float*> finish(float* no_row) {
    rows_.resize(keys_.size());
    unused_values_.resize(keys_.size());
    TableWalk(tables_, keys_, no_row)
        .touch_until(keys_.size(), rows_.data(), unused_values_.data());
    keys_.clear();
    return rows_;
  }

 private:
  TableSet& tables_;
  std::vector<FeatureKey> keys_;
  std::vector<float*> rows_;
  std::vector<float> unused_values_;
};

}  // namespace freshet
