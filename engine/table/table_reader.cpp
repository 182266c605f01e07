#include "engine/table/table_reader.h"

#include "engine/support/prefetch.h"

namespace freshet {

void TableReader::fetch_homes(std::span<const FeatureKey> block) {
  const EntryMap& map = tables_.map_;
  const EntryMap::Hasher hasher = map.hasher();
  const std::size_t slot_bytes = map.slot_bytes();
  for (std::size_t at = 0; at < block.size(); ++at) {
    const std::uint64_t hash = hasher(block[at].table, block[at].key);
    homes_[at] = map.published_segment(hash).home(hash, slot_bytes);
  }
  if (tables_.pooled_) {
    // That map is so full that a probe often runs on.
    for (const Entry* home : std::span(homes_).first(block.size())) {
#pragma GCC unroll 4
      for (std::size_t line = 0; line < 4; ++line) prefetch_line(home, line);
    }
  } else {
#pragma GCC unroll 8
    for (std::size_t at = 0; at < block.size(); ++at) prefetch_line(homes_[at], 0);
  }
}

std::span<const float* const> TableReader::find_rows(std::span<const FeatureKey> block,
                                                     std::span<const FeatureKey> next,
                                                     std::uint64_t step) {
  const std::span<const float*> rows = std::span(rows_).first(block.size());
  if (tables_.pooled_) {
    for (std::size_t at = 0; at < block.size(); ++at) rows[at] = find_row(block[at], step);
    for (std::size_t at = 0; at < block.size(); ++at) {
      if (rows[at] != nullptr)
        prefetch_floats(rows[at], std::min(floats_read_, tables_.row_floats_[block[at].table]));
    }
    fetch_homes(next);
    return rows;
  }

  // Most keys are at home and surely live. The others are listed without a branch.
  const std::uint64_t oldest_safe = tables_.oldest_safe_stamp(step);
  std::array<std::uint8_t, kBlock> others;
  std::size_t count = 0;
  for (std::size_t at = 0; at < block.size(); ++at) {
    const Entry& home = *homes_[at];
    const std::uint64_t word = home.load_stamp();
    const std::uint64_t differences =
        (load_shared(home.key) ^ block[at].key) |
        ((word ^ stamp::make(0, 0, block[at].table)) & (stamp::kTableMask | stamp::kWaiting)) |
        std::uint64_t{word < oldest_safe};
    rows[at] = home.inline_row();
    others[count] = static_cast<std::uint8_t>(at);
    count += std::size_t{differences != 0};
  }
  for (const std::uint8_t at : std::span(others).first(count)) {
    prefetch_line(homes_[at], 1);
    prefetch_line(homes_[at], 2);
  }
  fetch_homes(next);
  for (const std::uint8_t at : std::span(others).first(count)) rows[at] = find_row(block[at], step);
  return rows;
}

[[gnu::always_inline]] inline const float* TableReader::find_row(const FeatureKey& key,
                                                                 std::uint64_t step) const {
  const EntryMap& map = tables_.map_;
  const std::uint64_t hash = map.hasher()(key.table, key.key);
  const EntryMap::Segment segment = map.published_segment(hash);
  std::uint64_t word = 0;
  const Entry* entry =
      map.probe(segment, segment.home(hash, map.slot_bytes()), key.table, key.key, word);
  if (word == stamp::kEmpty || stamp::waiting(word) || tables_.gone(*entry, word, step))
    return nullptr;
  return tables_.row_of(*entry);
}

}  // namespace freshet
