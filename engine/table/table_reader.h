#pragma once

#include <algorithm>
#include <array>
#include <limits>
#include <mutex>
#include <span>

#include "engine/table/table_set.h"

namespace freshet {

// Copies values out of a row that the writer may be changing.
inline void copy_shared(const float* row, std::size_t count, float* to) {
#pragma GCC unroll 8
  for (std::size_t i = 0; i < count; ++i) to[i] = load_shared(row[i]);
}

// One thread's read access to tables that another may be training. It changes nothing.
class TableReader {
 public:
  // Only the first `floats_read` of a row are fetched ahead.
  explicit TableReader(const TableSet& tables,
                       std::size_t floats_read = std::numeric_limits<std::size_t>::max())
      : tables_(tables), reader_(tables.reclaimer_), floats_read_(floats_read) {}

  // Calls visit(i, row) for each key that has a row, in order. Read the row's values with
  // load_shared(), and only during the call.
  template <class Visit>
  void look_up(std::span<const FeatureKey> keys, Visit visit) {
    const std::scoped_lock reading(reader_);
    if (tables_.pooled_ || tables_.keys_fade_) return look_up_in_blocks(keys, visit);
    look_up_inline(keys, visit);
  }

 private:
  static constexpr std::size_t kLead = 64;  // Keys that are fetched ahead.

  // Where the probe for a key begins.
  struct Start {
    EntryMap::Segment segment;
    Entry* home;
  };
  struct Found {
    const float* row;
    std::uint32_t floats;  // To be read.
    std::uint32_t at;      // In the block.
  };

  static void find_start(const EntryMap& map, const FeatureKey& key, Start& start) {
    const std::uint64_t hash = map.hasher()(key.table, key.key);
    start.segment = map.published_segment(hash);
    start.home = start.segment.home(hash, map.slot_bytes());
  }

  // Null if the key has none. Without `kMayFade` it makes no call, which keeps a loop in registers.
  template <bool kMayFade>
  [[nodiscard]] const float* row_from(const Start& start, const FeatureKey& key,
                                      std::uint64_t step) const {
    std::uint64_t word = 0;
    const Entry* entry = tables_.map_.probe(start.segment, start.home, key.table, key.key, word);
    if (word == stamp::kEmpty || stamp::waiting(word)) return nullptr;
    const bool gone = kMayFade ? tables_.gone(*entry, word, step) : tables_.may_be_gone(word, step);
    return gone ? nullptr : tables_.row_of(*entry);
  }

  // A key's home is fetched; a while later, if it is not there, the next cache line; and then it is
  // looked up.
  template <class Visit>
  void look_up_inline(std::span<const FeatureKey> keys, Visit visit) {
    constexpr std::size_t kLookAgain = 16;
    const EntryMap& map = tables_.map_;
    const std::uint64_t step = tables_.step();
    const auto prefetch = [&](std::size_t at) {
      Start& start = starts_[at % kLead];
      find_start(map, keys[at], start);
      __builtin_prefetch(start.home);
    };
    for (std::size_t at = 0; at < std::min(kLead, keys.size()); ++at) prefetch(at);
    for (std::size_t at = 0; at < keys.size(); ++at) {
      if (const std::size_t soon = at + kLookAgain; soon < keys.size()) {
        const Entry* home = starts_[soon % kLead].home;
        const std::size_t away = load_shared(home->key) != keys[soon].key ? 64 : 0;
        __builtin_prefetch(reinterpret_cast<const std::byte*>(home) + away);
      }
      if (const float* row = row_from<false>(starts_[at % kLead], keys[at], step)) visit(at, row);
      if (at + kLead < keys.size()) prefetch(at + kLead);
    }
  }

  // Keys go through each stage in blocks. In a large table a prefetch also misses the TLB, and
  // those misses overlap only if the prefetches come close together.
  template <class Visit>
  void look_up_in_blocks(std::span<const FeatureKey> keys, Visit visit) {
    const std::uint64_t step = tables_.step();
    for (std::size_t first = 0; first < keys.size(); first += kLead) {
      const auto block = keys.subspan(first, std::min(kLead, keys.size() - first));
      for (const Found& found : fetch_rows(block, step)) visit(first + found.at, found.row);
    }
  }
  std::span<const Found> fetch_rows(std::span<const FeatureKey> block, std::uint64_t step);

  const TableSet& tables_;
  Reclaimer::Reader reader_;
  std::size_t floats_read_;
  std::array<Start, kLead> starts_{};
  std::array<Found, kLead> found_{};
};

}  // namespace freshet
