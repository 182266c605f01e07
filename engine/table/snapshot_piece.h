#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <utility>

#include "engine/table/entry.h"

namespace freshet {

// Copies of entries with their rows inline, back to back, on their way from the tables to a
// checkpoint.
class SnapshotPiece {
 public:
  SnapshotPiece(std::size_t row_floats, std::size_t capacity_bytes)
      : row_floats_(row_floats),
        row_bytes_(entry_bytes(row_floats)),
        capacity_(capacity_bytes),
        data_(std::make_unique_for_overwrite<std::byte[]>(capacity_ + row_bytes_)) {}

  [[nodiscard]] bool full() const { return used_ >= capacity_; }
  void clear() { used_ = 0; }

  // Call it only while the piece is not full().
  void add(const Entry& entry, const float* row) {
    std::byte* to = &data_[used_];
    used_ += size_of(entry);
    if (row_bytes_ == entry_bytes(3) && row == entry.inline_row() && !stamp::waiting(entry.stamp)) {
      std::memcpy(to, &entry, entry_bytes(3));  // Inlines the copy for the commonest size.
      return;
    }
    std::memcpy(to, &entry, sizeof(Entry));
    if (stamp::waiting(entry.stamp)) return;
    std::memcpy(to + offsetof(Entry, row_start), row, row_floats_ * sizeof(float));
  }

  template <class Visit>
  void for_each(Visit visit) const {
    for (std::size_t at = 0; at < used_;) {
      const auto& entry = *reinterpret_cast<const Entry*>(&data_[at]);
      visit(entry);
      at += size_of(entry);
    }
  }

 private:
  [[nodiscard]] std::size_t size_of(const Entry& entry) const {
    return stamp::waiting(entry.stamp) ? entry_bytes(0) : row_bytes_;
  }

  std::size_t row_floats_;
  std::size_t row_bytes_;
  std::size_t capacity_;
  std::size_t used_ = 0;
  std::unique_ptr<std::byte[]> data_;  // NOLINT(modernize-avoid-c-arrays): left uninitialised.
};

}  // namespace freshet
