#pragma once

#include <algorithm>
#include <array>
#include <mutex>
#include <span>

#include "engine/table/table_set.h"

namespace freshet {

// One thread's read access to tables that another may be training. It changes nothing.
class TableReader {
 public:
  explicit TableReader(const TableSet& tables) : tables_(tables), reader_(tables.reclaimer_) {}

  // Calls visit(i, row) for each key that has a row, in order. Read the row's values with
  // load_shared(), and only during the call.
  template <class Visit>
  void look_up(std::span<const FeatureKey> keys, Visit visit) {
    const std::scoped_lock reading(reader_);
    const EntryMap& map = tables_.map_;
    const std::uint64_t step = tables_.step();
    const auto prefetch = [&](std::size_t at) {
      const std::uint64_t hash = map.hasher()(keys[at].table, keys[at].key);
      Start& start = starts_[at % kLead];
      start.segment = map.published_segment(hash);
      start.home = start.segment.home(hash, map.slot_bytes());
      __builtin_prefetch(start.home);
    };
    for (std::size_t at = 0; at < std::min(kLead, keys.size()); ++at) prefetch(at);
    for (std::size_t at = 0; at < keys.size(); ++at) {
      const Start& start = starts_[at % kLead];
      std::uint64_t word = 0;
      const Entry* entry = map.probe(start.segment, start.home, keys[at].table, keys[at].key, word);
      if (word != stamp::kEmpty && !stamp::waiting(word) && !tables_.expired(word, step)) {
        visit(at, static_cast<const float*>(tables_.row_of(*entry)));
      }
      if (at + kLead < keys.size()) prefetch(at + kLead);
    }
  }

 private:
  static constexpr std::size_t kLead = 64;

  struct Start {
    EntryMap::Segment segment;
    Entry* home;
  };

  const TableSet& tables_;
  Reclaimer::Reader reader_;
  std::array<Start, kLead> starts_{};  // A ring, for the keys that are prefetched.
};

}  // namespace freshet
