#include "engine/table/table_walk.h"

namespace freshet {

// Touches one key in the general way. `count` rows are listed, for the keys from `begin` on.
std::size_t TableWalk::touch_next(std::size_t begin, std::size_t count, float** rows,
                                  float* values) {
  const std::uint64_t moves = tables_.map_.moves();
  const FeatureKey& key = keys_[next_++];
  if (float* row = tables_.touch(key)) {
    rows[count] = row;
    values[count++] = key.value;
  }
  if (tables_.map_.moves() == moves) return count;

  prefetched_ = next_ / kBlock * kBlock;
  for (const FeatureKey& touched : keys_.subspan(begin, next_ - begin)) {
    if (float* row = tables_.find(touched.table, touched.key)) *rows++ = row;
  }
  return count;
}

void TableWalk::prefetch_generally() {
  for (std::size_t at = prefetched_; at < std::min(prefetched_ + kBlock, keys_.size()); ++at) {
    homes_[at % kRing] = tables_.map_.home(keys_[at].table, keys_[at].key);
    __builtin_prefetch(homes_[at % kRing], 1);
  }
  prefetched_ += kBlock;
}

}  // namespace freshet
