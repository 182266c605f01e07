#include "engine/table/batch_touch.h"

#include <algorithm>
#include <limits>

namespace freshet {

std::span<float*> BatchTouch::finish(float* no_row) {
  // Misses of the TLB overlap only if the prefetches come close together.
  constexpr std::size_t kBlock = 32;
  constexpr std::uint32_t kMostAtOnce = std::numeric_limits<std::uint16_t>::max();
  const std::uint64_t moves = tables_.map().moves();
  rows_.resize(keys_.size());
  std::size_t prefetched = 0;
  for (std::size_t i = 0; i < keys_.size(); ++i) {
    for (; i % kBlock == 0 && prefetched < std::min(i + 2 * kBlock, keys_.size()); ++prefetched) {
      tables_.prefetch(static_cast<TableId>(keys_[prefetched].table), keys_[prefetched].key);
    }
    FeatureKey key{keys_[i].key, 1, static_cast<TableId>(keys_[i].table), kMostAtOnce};
    std::uint32_t count = keys_[i].count;
    for (; count > kMostAtOnce; count -= kMostAtOnce) tables_.touch(key);
    key.occurrences = static_cast<std::uint16_t>(count);
    float* row = tables_.touch(key);
    rows_[i] = row != nullptr ? row : no_row;
  }
  if (tables_.rows_are_inline() && tables_.map().moves() != moves) {
    for (std::size_t i = 0; i < keys_.size(); ++i) {
      if (rows_[i] != no_row)
        rows_[i] = tables_.find(static_cast<TableId>(keys_[i].table), keys_[i].key);
    }
  }
  keys_.clear();
  return rows_;
}

}  // namespace freshet
