#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <utility>

#include "engine/support/prefetch.h"
#include "engine/table/entry.h"

namespace freshet {

// Copies of entries with their rows inline, back to back, on their way from the tables to a
// checkpoint.
class SnapshotPiece {
 public:
  // `row_floats` has the row size of each table, and must outlive the piece.
  SnapshotPiece(std::span<const std::size_t> row_floats, std::size_t capacity_bytes)
      : row_floats_(row_floats),
        stride_(longest_entry(row_floats) <= kCacheLine ? longest_entry(row_floats) : 0),
        capacity_(capacity_bytes),
        data_(std::make_unique_for_overwrite<std::byte[]>(capacity_ + longest_entry(row_floats))) {}

  [[nodiscard]] bool full() const { return used_ >= capacity_; }
  [[nodiscard]] std::size_t most_entries() const { return used_ / sizeof(Entry); }
  void clear() { used_ = 0; }

  // Speeds up add() for a piece that another core has read.
  [[gnu::always_inline]] void claim_ahead() const { freshet::claim_ahead(&data_[used_], 1); }
  // Call it only while the piece is not full().
  void add(const Entry& entry, const float* row) {
    std::byte* to = &data_[used_];
    const std::size_t floats = floats_of(entry);
    used_ += stride_ != 0 ? stride_ : entry_bytes(floats);
    if (floats == 3 && row == entry.inline_row()) {
      std::memcpy(to, &entry, entry_bytes(3));  // Inlines the copy for the commonest size.
      return;
    }
    std::memcpy(to, &entry, sizeof(Entry));
    if (floats == 0) return;
    std::memcpy(to + offsetof(Entry, row_start), row, floats * sizeof(float));
  }

  template <class Visit>
  void for_each(Visit visit) const {
    const std::byte* const end = data_.get() + used_;
    const std::size_t stride = stride_;
    for (const std::byte* at = data_.get(); at < end; at += stride) {
      const auto& entry = *reinterpret_cast<const Entry*>(at);
      visit(entry);
      if (stride == 0) [[unlikely]]
        at += entry_bytes(floats_of(entry));
    }
  }

 private:
  [[nodiscard]] std::size_t floats_of(const Entry& entry) const {
    return stamp::waiting(entry.stamp) ? 0 : row_floats_[stamp::table(entry.stamp)];
  }

  std::span<const std::size_t> row_floats_;
  std::size_t stride_;  // Short entries all take the same room, and are quicker to walk. Else 0.
  std::size_t capacity_;
  std::size_t used_ = 0;
  std::unique_ptr<std::byte[]> data_;  // NOLINT(modernize-avoid-c-arrays): left uninitialised.
};

}  // namespace freshet
