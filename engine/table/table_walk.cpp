#include "engine/table/table_walk.h"

#include <bit>

namespace freshet {

// Touches the keys that `left` picks from `first` on, in the general way. `all_rows` starts at the
// key `begin`, and `values` at `first`.
void TableWalk::touch_left(std::uint64_t left, std::size_t begin, std::size_t first,
                           float** all_rows, float* values) {
  const std::uint64_t moves = tables_.map_.moves();
  for (; left != 0; left &= left - 1) {
    const auto i = static_cast<std::size_t>(std::countr_zero(left));
    float* row = tables_.touch(keys_[first + i]);
    all_rows[first - begin + i] = row != nullptr ? row : no_row_;
    values[i] = row != nullptr ? keys_[first + i].value : 0;
  }
  if (tables_.map_.moves() == moves) return;

  prefetched_ = next_ / kBlock * kBlock;
  if (tables_.pooled_) return;
  for (const FeatureKey& key : keys_.subspan(begin, next_ - begin)) {
    if (*all_rows != no_row_) *all_rows = tables_.find(key.table, key.key);
    ++all_rows;
  }
}

void TableWalk::prefetch_generally() {
  for (std::size_t at = prefetched_; at < std::min(prefetched_ + kBlock, keys_.size()); ++at) {
    homes_[at % kRing] = homes_[at % kRing + kRing] =
        tables_.map_.home(keys_[at].table, keys_[at].key);
    __builtin_prefetch(homes_[at % kRing], 1);
  }
  prefetched_ += kBlock;
}

}  // namespace freshet
