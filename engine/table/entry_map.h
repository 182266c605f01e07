#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "engine/table/entry.h"
#include "engine/table/pages.h"
#include "engine/table/reclaimer.h"

namespace freshet {

inline std::uint64_t multiply_high(std::uint64_t left, std::uint64_t right) {
  return static_cast<std::uint64_t>((static_cast<unsigned __int128>(left) * right) >> 64);
}

// Entries by table and key, in open addressing, so that a lookup is one cache miss.
//
// A slot never changes its key, which is what makes reading safe beside a writer. Growth, shrinking
// and the removal of evicted keys are all one operation: a rebuild, which copies the segments to
// new memory one at a time and gives the old memory back behind it. So it neither stalls the
// writer nor doubles memory.
class EntryMap {
 public:
  static constexpr std::size_t kSegments = 512;

  struct Segment {
    std::byte* begin;
    std::size_t slots;

    // The slot that is `fraction` / 2^64 of the way through.
    [[nodiscard]] Entry* at_fraction(std::uint64_t fraction, std::size_t slot_bytes) const {
      return reinterpret_cast<Entry*>(begin + multiply_high(fraction, slots) * slot_bytes);
    }
    [[nodiscard]] Entry* home(std::uint64_t hash, std::size_t slot_bytes) const {
      return at_fraction(hash * kSegments, slot_bytes);
    }
  };

  // The salts are random, so that no choice of ids can crowd the map. No result depends on them.
  struct Hasher {
    static constexpr std::uint64_t kMultiplier = 0x9E3779B97F4A7C15;

    std::uint64_t key_salt;
    std::uint32_t table_salt;

    [[nodiscard]] std::uint64_t operator()(TableId table, std::uint64_t key) const {
      const std::uint64_t salted = key ^ key_salt ^ std::uint64_t{table} * table_salt;
      return (salted ^ (salted >> 32)) * kMultiplier;
    }
  };

  // Up to `roomy_slots`, memory is cheap and the map is kept roomy, which makes it faster. Beyond
  // that it stays between 72% and 86% full, at the price of more frequent rebuilds. With
  // `readies_memory`, another thread faults in the memory for a rebuild.
  EntryMap(std::size_t slot_bytes, std::size_t roomy_slots, bool readies_memory,
           Reclaimer& reclaimer);

  [[nodiscard]] Hasher hasher() const { return hasher_; }
  [[nodiscard]] std::size_t slot_bytes() const { return slot_bytes_; }

  // For a reader, while it is locked.
  [[nodiscard]] Segment published_segment(std::uint64_t hash) const {
    const std::size_t number = segment_number(hash);
    return published_[number].load(std::memory_order_acquire)->segment(number);
  }

  // From `slot` on, the key's entry or else the empty slot where it belongs. Sets `word` to the
  // stamp that was seen there.
  Entry* probe(Segment segment, Entry* slot, TableId table, std::uint64_t key,
               std::uint64_t& word) const {
    while ((word = slot->load_stamp()) != stamp::kEmpty &&
           (slot->key != key || stamp::table(word) != table)) {
      slot = after(segment, slot);
    }
    return slot;
  }

  // The rest is for the writer.

  [[nodiscard]] const Segment* segments() const { return segments_.data(); }
  // All segments as one, in which a key's home is at the fraction that is its hash. During a
  // rebuild, or with 2^32 slots, there is no such thing, and `begin` is null.
  [[nodiscard]] Segment whole() const { return whole_; }
  [[nodiscard]] Entry& slot(const Segment& segment, std::size_t index) const {
    return *reinterpret_cast<Entry*>(segment.begin + index * slot_bytes_);
  }
  [[nodiscard]] Entry* home(TableId table, std::uint64_t key) const {
    const std::uint64_t hash = hasher()(table, key);
    return segments_[segment_number(hash)].home(hash, slot_bytes_);
  }
  void find_homes(std::span<const FeatureKey> keys, const Entry** homes) const;
  [[nodiscard]] Entry* find(TableId table, std::uint64_t key, std::uint64_t hash) const {
    const Segment segment = segments_[segment_number(hash)];
    std::uint64_t word = 0;
    return probe(segment, segment.home(hash, slot_bytes_), table, key, word);
  }

  // Call it before filling an empty slot; `live` is the number of keys that are not evicted.
  // Returns whether entries moved, in which case the slot must be found again.
  bool make_room(std::uint64_t hash, std::size_t live) {
    const std::size_t number = segment_number(hash);
    const bool moved =
        used_total_ >= next_work_at_ || overfull(used_[number], segments_[number].slots);
    if (moved) work(number, live);
    if (used_total_ == prepare_at_) prepare_growth();
    ++used_[number];
    ++used_total_;
    return moved;
  }
  // Rebuilds for this many keys at once, if they would not fit.
  void reserve(std::size_t keys);
  // Adds a copy of an entry to a map that nobody reads yet. Returns false if its key is present.
  bool load(Entry& entry, std::size_t live);
  // Empties a map that nobody reads.
  void clear();
  // Goes on with a rebuild, or starts one if most of the memory is spare. Returns how many slots
  // that took it through.
  std::size_t tidy(std::size_t live);
  void reclaim(std::uint64_t safe_epoch);

  // Whether it is larger than any roomy map, and so always nearly full.
  [[nodiscard]] bool tight() const { return current_->slots > roomy_slots_; }
  // Goes up whenever entries move.
  [[nodiscard]] std::uint64_t moves() const { return moves_; }

 private:
  // The memory of all segments, at one size.
  struct Generation {
    Generation(std::size_t slots, std::size_t slot_bytes)
        : slots(slots), segment_bytes(slots * slot_bytes), pages(kSegments * segment_bytes) {}

    [[nodiscard]] Segment segment(std::size_t number) const {
      return {pages.data() + number * segment_bytes, slots};
    }
    // Of segments.
    void populate(std::size_t first = 0, std::size_t end = kSegments) {
      pages.populate_in_background(first * segment_bytes, std::min(end, kSegments) * segment_bytes);
    }

    std::size_t slots;  // In each segment.
    std::size_t segment_bytes;
    Pages pages;
  };
  struct Vacated {
    std::shared_ptr<Generation> generation;
    std::size_t segment;
  };

  [[nodiscard]] Entry* after(Segment segment, Entry* entry) const {
    std::byte* next = reinterpret_cast<std::byte*>(entry) + slot_bytes_;
    return reinterpret_cast<Entry*>(
        next == segment.begin + segment.slots * slot_bytes_ ? segment.begin : next);
  }
  static std::size_t segment_number(std::uint64_t hash) { return multiply_high(hash, kSegments); }
  static bool overfull(std::size_t used, std::size_t slots) { return used >= slots - slots / 32; }
  [[nodiscard]] bool rebuilding() const { return next_ < kSegments; }
  [[nodiscard]] bool roomy() const { return current_->slots < roomy_slots_; }
  [[nodiscard]] bool awaits_memory() const;
  [[nodiscard]] std::size_t slots_for(std::size_t live) const;
  void work(std::size_t number, std::size_t live);
  void begin_rebuild(std::size_t slots);
  void prepare_growth();
  void move_next_segment();
  std::span<const std::uint32_t> frequent_first(Segment segment);
  void schedule();
  void place(Segment segment, Entry& entry, std::uint64_t hash) const;

  Hasher hasher_;
  std::size_t slot_bytes_;
  std::array<std::atomic<const Generation*>, kSegments> published_{};

  alignas(64) std::array<Segment, kSegments> segments_{};
  Segment whole_{};
  std::array<std::size_t, kSegments> used_{};
  std::size_t used_total_ = 0;
  std::size_t next_work_at_ = 0;  // Values of used_total_.
  std::size_t prepare_at_ = 0;
  std::uint64_t moves_ = 0;

  std::size_t roomy_slots_;  // In each segment.
  bool readies_memory_;
  Reclaimer& reclaimer_;
  std::shared_ptr<Generation> current_;
  std::shared_ptr<Generation> prepared_;  // For the growth that is about to come.
  std::array<std::shared_ptr<Generation>, kSegments> owners_;
  std::size_t next_ =
      kSegments;  // The segments from here on are not yet in the current generation.
  RetiredQueue<Vacated> vacated_;
  std::vector<std::uint32_t> order_;
};

}  // namespace freshet
