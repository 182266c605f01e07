#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/table/entry.h"
#include "engine/table/table_policy.h"

namespace freshet {

// Counts the occurrences of keys that have no entry, in fixed memory. While it remembers a key, its
// count is never too low.
//
// It ages by keeping two generations of counters. Counts are read from both and written to the
// newer. The older is dropped when the newer has taken `bloom_keys` keys, and every half lifetime,
// so the filter never saturates and no count outlasts `steps_to_live`.
class BloomFilter {
 public:
  // `filter_freq` must be at least 2. Where `ranks` filters share the keys, each has the full size
  // and takes its part of `bloom_keys`, so that any of them can be merged.
  explicit BloomFilter(const TablePolicy& policy, std::size_t ranks = 1);

  // Returns the key's count with these occurrences, and keeps it if it is short of `filter_freq`.
  std::uint64_t add(std::uint64_t key, std::uint32_t occurrences, std::uint64_t step);

  [[nodiscard]] std::size_t bytes() const { return 2 * newer_.size() * sizeof(std::uint32_t); }

  // Appends to `state`.
  void save(std::vector<std::uint32_t>& state) const;
  // Ignores the state of a filter of another shape. Further states are merged with the first, and
  // each key keeps at least its count.
  void restore(std::span<const std::uint32_t> state);

 private:
  void advance_to(std::uint64_t step);
  void age();
  void merge(BloomFilter& other);
  [[nodiscard]] std::uint32_t counter_mask() const;

  std::size_t ranks_;
  std::uint32_t threshold_;
  std::uint64_t generation_keys_;
  std::uint64_t generation_steps_;
  std::uint32_t hashes_;
  std::uint32_t counter_bits_;  // A power of two, so that no counter straddles two words.
  std::uint64_t counters_;

  std::vector<std::uint32_t> newer_;
  std::vector<std::uint32_t> older_;
  std::uint64_t newer_keys_ = 0;  // Of all ranks, going by this one.
  std::uint64_t step_ = 0;        // Of the last add().
  bool restored_ = false;
};

// Saved states are lists of 32-bit words, in which a longer number takes two.
inline constexpr std::size_t kWideWords = 2;

inline void append_wide(std::vector<std::uint32_t>& state, std::uint64_t number) {
  state.push_back(static_cast<std::uint32_t>(number));
  state.push_back(static_cast<std::uint32_t>(number >> 32));
}

inline std::uint64_t take_wide(std::span<const std::uint32_t>& state) {
  const std::uint64_t number = state[0] | std::uint64_t{state[1]} << 32;
  state = state.subspan(kWideWords);
  return number;
}

}  // namespace freshet
