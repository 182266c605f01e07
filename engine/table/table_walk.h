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
  TableWalk(TableSet& tables, std::span<const FeatureKey> keys) : tables_(tables), keys_(keys) {}

  // Touches the next keys, up to `end`. Lists the row and the value of each that has a row, and
  // returns their number. The rows stay where they are until the next call.
  [[gnu::always_inline]] std::size_t touch_until(std::size_t end, float** rows, float* values) {
    const std::size_t begin = next_;
    std::size_t count = 0;
    while (next_ < end) {
      const std::size_t run_end = std::min(end, next_ + kMaxRun);
      while (prefetched_ < std::min(run_end + kLead, keys_.size())) prefetch_block();
      if (!tables_.pool_) {
        count += tables_.keys_expire_ ? touch_plain<true>(run_end, rows + count, values + count)
                                      : touch_plain<false>(run_end, rows + count, values + count);
      }
      if (next_ < run_end) count = touch_next(begin, count, rows, values);
    }
    return count;
  }

  // Prefetches for a few more keys. It is optional: a caller that is waiting on arithmetic gets
  // this work for free, and spreads the cache misses out.
  [[gnu::always_inline]] void prefetch_more() {
    if (prefetched_ < std::min(next_ + kRing - kBlock, keys_.size())) prefetch_block();
  }

 private:
  static constexpr std::size_t kBlock = 8;
  static constexpr std::size_t kLead = 24;
  static constexpr std::size_t kMaxRun = 64;
  static constexpr std::size_t kRing = 128;

  [[gnu::always_inline]] void prefetch_block() {
    const EntryMap& map = tables_.map_;
    const EntryMap::Segment whole = map.whole();
    if (whole.begin == nullptr || prefetched_ + kBlock > keys_.size()) return prefetch_generally();
    const EntryMap::Hasher hasher = map.hasher();
    const std::size_t slot_bytes = map.slot_bytes();
    const FeatureKey* keys = &keys_[prefetched_];
    Entry** homes = &homes_[prefetched_ % kRing];
#pragma GCC unroll kBlock
    for (std::size_t i = 0; i < kBlock; ++i) {
      homes[i] = whole.at_fraction(hasher(keys[i].table, keys[i].key), slot_bytes);
      __builtin_prefetch(homes[i], 1);
    }
    prefetched_ += kBlock;
  }

  // The common case, in a loop with no call. It stops at the first key that needs more.
  template <bool kExpires>
  [[gnu::always_inline]] std::size_t touch_plain(std::size_t end, float** rows, float* values) {
    const std::uint64_t* lifetimes = tables_.lifetimes_.data();
    const std::uint64_t current = stamp::make(tables_.step(), tables_.mark_, 0);
    const FeatureKey* keys = keys_.data();
    const std::size_t first = next_;
    std::size_t at = first;
    for (; at < end; ++at) {
      const FeatureKey& key = keys[at];
      Entry& entry = *homes_[at % kRing];
      const std::uint64_t renewed = current + key.table;
      std::uint32_t count = 0;
      // Equal low bits mean the right table, a row, and nothing owed to a snapshot.
      if (entry.key != key.key ||
          static_cast<std::uint16_t>(entry.stamp) != static_cast<std::uint16_t>(renewed) ||
          (kExpires &&
           stamp::version(entry.stamp) + lifetimes[key.table] < stamp::version(current)) ||
          __builtin_add_overflow(entry.count, std::uint32_t{key.occurrences}, &count))
          [[unlikely]] {
        break;
      }
      entry.count = count;
      rows[at - first] = entry.inline_row();
      values[at - first] = key.value;
      entry.store_stamp(renewed);
    }
    next_ = at;
    return at - first;
  }

  std::size_t touch_next(std::size_t begin, std::size_t count, float** rows, float* values);
  void prefetch_generally();

  TableSet& tables_;
  std::span<const FeatureKey> keys_;
  std::size_t next_ = 0;
  std::size_t prefetched_ = 0;         // A multiple of kBlock.
  std::array<Entry*, kRing> homes_{};  // The first slot of each key that is prefetched.
};

}  // namespace freshet
