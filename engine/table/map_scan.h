#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>

#include "engine/support/prefetch.h"
#include "engine/table/entry_map.h"

namespace freshet {

// A pass over all the slots of a map, in slices. If the segment that it has reached is rebuilt, it
// begins that segment again, so it may meet a key twice but misses none that stays.
class MapScan {
 public:
  [[nodiscard]] bool begun() const { return memory_.begin != nullptr; }
  [[nodiscard]] std::size_t segment() const { return segment_; }

  // Visits the keys that are not evicted, using up `slots`. Returns whether the pass is complete,
  // in which case the next call begins another.
  template <class Visit>
  bool advance(const EntryMap& map, std::size_t& slots, Visit visit) {
    return advance_in_runs(map, slots, [&](auto for_each) { for_each(visit); });
  }

  // Likewise, but it calls take_run(for_each) for a few keys at a time, and for_each(visit) visits
  // them.
  template <class Run>
  bool advance_in_runs(const EntryMap& map, std::size_t& slots, Run take_run) {
    constexpr std::size_t kRun = 64;
    constexpr std::size_t kLinesAhead = 64;
    // A later rebuild may have put the segment back at the same address.
    if (map.moves() - moves_ >= EntryMap::kSegments) slot_ = 0;
    moves_ = map.moves();
    while (slots > 0) {
      const EntryMap::Segment segment = map.segments()[segment_];
      if (segment.begin != memory_.begin || segment.slots != memory_.slots) slot_ = 0;
      memory_ = segment;
      // Empty slots come at random, so a bit mask passes them faster than a branch.
      const std::size_t run = std::min(kRun, segment.slots - slot_);
      std::uint64_t filled = 0;
      for (std::size_t i = 0; i < run; ++i) {
        prefetch_line(&map.slot(segment, slot_ + i), kLinesAhead);
        filled |= std::uint64_t{map.slot(segment, slot_ + i).count != 0} << i;
      }
      take_run([&](auto visit) {
        for (std::uint64_t left = filled; left != 0; left &= left - 1) {
          visit(map.slot(segment, slot_ + std::countr_zero(left)));
        }
      });
      slots -= std::min(slots, run);
      slot_ += run;
      if (slot_ < segment.slots) continue;
      slot_ = 0;
      if (++segment_ == EntryMap::kSegments) {
        *this = {};
        return true;
      }
    }
    return false;
  }

 private:
  std::size_t segment_ = 0;
  std::size_t slot_ = 0;
  EntryMap::Segment memory_{};
  std::uint64_t moves_ = 0;
};

}  // namespace freshet
