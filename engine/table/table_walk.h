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
  // `no_row` is what a key that waits in the filter gets for a row.
  TableWalk(TableSet& tables, std::span<const FeatureKey> keys, float* no_row)
      : tables_(tables), keys_(keys), no_row_(no_row) {}

  // Touches the next keys, up to `end`, lists the row and the value of each, and returns their
  // number. A waiting key's value is 0. The rows stay where they are until the next call.
  [[gnu::always_inline]] std::size_t touch_until(std::size_t end, float** rows, float* values) {
    const std::size_t begin = next_;
    while (next_ < end) {
      const std::size_t first = next_;
      const std::size_t count = std::min(end - first, kMaxRun);
      while (prefetched_ < std::min(first + count + kLead, keys_.size())) prefetch_block();
      std::uint64_t left = ~std::uint64_t{0} >> (kMaxRun - count);
      if (!tables_.pooled_) {
        left = tables_.keys_expire_ ? touch_plain<true>(count, rows, values)
                                    : touch_plain<false>(count, rows, values);
      }
      next_ += count;
      if (left != 0) touch_left(left, begin, first, rows - (first - begin), values);
      rows += count;
      values += count;
    }
    return end - begin;
  }

  // Prefetches for a few more keys. It is optional: a caller that is waiting on arithmetic gets
  // this work for free, and spreads the cache misses out.
  [[gnu::always_inline]] void prefetch_more() {
    if (prefetched_ < std::min(next_ + kRing - kBlock, keys_.size())) prefetch_block();
  }

 private:
  static constexpr std::size_t kCacheLine = 64;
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
    // The keys come from another core, and the processor does not prefetch across pages.
    __builtin_prefetch(keys + kRing);
    __builtin_prefetch(keys + kRing + kBlock / 2);
#pragma GCC unroll kBlock
    for (std::size_t i = 0; i < kBlock; ++i) {
      Entry* home = whole.at_fraction(hasher(keys[i].table, keys[i].key), slot_bytes);
      homes[i] = homes[i + kRing] = home;
      __builtin_prefetch(home, 1);
      // The map of pooled rows is so full that a probe often runs on.
      if (tables_.pooled_) __builtin_prefetch(reinterpret_cast<std::byte*>(home) + kCacheLine, 1);
    }
    prefetched_ += kBlock;
  }

  // The common case, in a loop with no call. Returns a bit for each key that needs more. Such a key
  // often lies a cache line further on, and the rest of the loop hides the wait for it.
  template <bool kExpires>
  [[gnu::always_inline]] std::uint64_t touch_plain(std::size_t count, float** rows, float* values) {
    const std::uint64_t* safe_steps = tables_.safe_steps_.data();
    const std::uint64_t current = stamp::make(tables_.step(), tables_.mark_ | stamp::kChanged, 0);
    const FeatureKey* key = &keys_[next_];
    Entry* const* homes = &homes_[next_ % kRing];
    const bool wide_slots = tables_.map_.slot_bytes() == kCacheLine;
    std::uint64_t left = 0;
    for (std::size_t i = 0; i < count; ++i, ++key) {
      Entry& entry = *homes[i];
      const std::uint64_t renewed = current + key->table;
      std::uint32_t seen = 0;
      // Equal low bits mean the right table, a row, and nothing owed to a snapshot.
      if (entry.key != key->key ||
          static_cast<std::uint16_t>(entry.stamp) != static_cast<std::uint16_t>(renewed) ||
          (kExpires &&
           stamp::version(entry.stamp) + safe_steps[key->table] < stamp::version(current)) ||
          __builtin_add_overflow(entry.count, std::uint32_t{key->occurrences}, &seen))
          [[unlikely]] {
        __builtin_prefetch(reinterpret_cast<const std::byte*>(&entry) + kCacheLine, 1);
        if (wide_slots)
          __builtin_prefetch(reinterpret_cast<const std::byte*>(&entry) + 2 * kCacheLine, 1);
        left |= std::uint64_t{1} << i;
        continue;
      }
      entry.count = seen;
      rows[i] = entry.inline_row();
      values[i] = key->value;
      entry.store_stamp(renewed);
    }
    return left;
  }

  void touch_left(std::uint64_t left, std::size_t begin, std::size_t first, float** all_rows,
                  float* values);
  void prefetch_generally();

  TableSet& tables_;
  std::span<const FeatureKey> keys_;
  float* no_row_;
  std::size_t next_ = 0;
  std::size_t prefetched_ = 0;  // A multiple of kBlock.
  // The first slot of each key that is prefetched: a ring, then a copy, so that no run wraps.
  std::array<Entry*, 2 * kRing> homes_{};
};

}  // namespace freshet
