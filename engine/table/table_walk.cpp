#include "engine/table/table_walk.h"

namespace freshet {

// Touches one key in the general way. `count` rows are listed, for the keys from `begin` on.
std::size_t TableWalk::touch_next(std::size_t begin, std::size_t count, float** rows,
                                  float* values) {
  const std::uint64_t moves = tables_.map_.moves();
  const FeatureKey& key = keys_[next_];
  prefetch(next_++ + kLead);
  if (float* row = tables_.touch(key)) {
    rows[count] = row;
    values[count++] = key.value;
  }
  if (tables_.map_.moves() == moves) return count;

  look_ahead();
  for (const FeatureKey& touched : keys_.subspan(begin, next_ - begin)) {
    if (float* row = tables_.find(touched.table, touched.key)) *rows++ = row;
  }
  return count;
}

void TableWalk::look_ahead() {
  for (std::size_t at = next_; at < next_ + kLead; ++at) prefetch(at);
}

void TableWalk::prefetch(std::size_t at) {
  if (at >= keys_.size()) return;
  homes_[at % kLead] = tables_.map_.home(keys_[at].table, keys_[at].key);
  __builtin_prefetch(homes_[at % kLead], 1);
}

}  // namespace freshet
