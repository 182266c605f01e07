#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>

#include "engine/table/table_set.h"

namespace freshet {

// The writer's fast way to touch a list of keys in order. It prefetches each key's slot well ahead,
// across examples. The tables may not be swept while it is in use.
class TableWalk {
 public:
  TableWalk(TableSet& tables, std::span<const FeatureKey> keys) : tables_(tables), keys_(keys) {
    look_ahead();
  }

  // Touches the next keys, up to `end`. Lists the row and the value of each that has a row, and
  // returns their number. The rows stay where they are until the next call.
  [[gnu::always_inline]] std::size_t touch_until(std::size_t end, float** rows, float* values) {
    const std::size_t begin = next_;
    std::size_t count = 0;
    while (true) {
      count += tables_.keys_expire_ ? touch_plain<true>(end, rows + count, values + count)
                                    : touch_plain<false>(end, rows + count, values + count);
      if (next_ == end) return count;
      count = touch_next(begin, count, rows, values);
    }
  }

 private:
  static constexpr std::size_t kLead = 64;

  // The common case, in a loop with no call. It stops at the first key that needs more.
  template <bool kExpires>
  [[gnu::always_inline]] std::size_t touch_plain(std::size_t end, float** rows, float* values) {
    if (tables_.pool_) return 0;
    using Hasher = EntryMap::Hasher;
    const Hasher hasher = tables_.map_.hasher();
    const EntryMap::Segment* segments = tables_.map_.segments();
    const std::size_t slot_bytes = tables_.map_.slot_bytes();
    const std::uint64_t current = stamp::make(tables_.step(), tables_.mark_, 0);
    const FeatureKey* keys = keys_.data();
    const std::size_t first = next_;
    const std::size_t last = std::min(end, keys_.size() - std::min(keys_.size(), kLead));
    std::size_t at = first;
    for (; at < last; ++at) {
      const FeatureKey& key = keys[at];
      Entry& entry = *homes_[at % kLead];
      const std::uint64_t renewed = current + key.table;
      std::uint32_t count = 0;
      // Equal low bits mean the right table, a row, and nothing owed to a snapshot.
      if (entry.key != key.key ||
          static_cast<std::uint16_t>(entry.stamp) != static_cast<std::uint16_t>(renewed) ||
          (kExpires &&
           stamp::version(entry.stamp) + tables_.lifetimes_[key.table] < stamp::version(current)) ||
          __builtin_add_overflow(entry.count, std::uint32_t{key.occurrences}, &count))
          [[unlikely]] {
        break;
      }
      entry.count = count;
      rows[at - first] = entry.inline_row();
      values[at - first] = key.value;
      entry.store_stamp(renewed);

      const std::uint64_t hash = hasher(keys[at + kLead].table, keys[at + kLead].key);
      Entry* home = Hasher::home(segments[Hasher::segment_number(hash)], hash, slot_bytes);
      __builtin_prefetch(home, 1);
      homes_[at % kLead] = home;
    }
    next_ = at;
    return at - first;
  }

  std::size_t touch_next(std::size_t begin, std::size_t count, float** rows, float* values);
  void look_ahead();
  void prefetch(std::size_t at);

  TableSet& tables_;
  std::span<const FeatureKey> keys_;
  std::size_t next_ = 0;
  std::array<Entry*, kLead> homes_{};  // A ring: the first slot of each of the next keys.
};

}  // namespace freshet
