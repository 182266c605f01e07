#pragma once

#include <algorithm>
#include <array>
#include <limits>
#include <mutex>
#include <span>

#include "engine/table/table_set.h"
#include "optim/under_tsan.h"

namespace freshet {

// Copies values out of a row that the writer may be changing.
inline void copy_shared(const float* row, std::size_t count, float* to) {
  using Four [[gnu::vector_size(4 * sizeof(float)), gnu::aligned(alignof(float))]] = float;
  std::size_t i = 0;
  if constexpr (!kUnderTsan) {
    for (; i + 4 <= count; i += 4)
      *reinterpret_cast<Four*>(to + i) = *reinterpret_cast<const volatile Four*>(row + i);
  }
  for (; i < count; ++i) to[i] = load_shared(row[i]);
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
    const std::uint64_t step = tables_.step();
    const auto block_at = [&](std::size_t first) {
      return keys.subspan(std::min(first, keys.size()),
                          std::min(kBlock, keys.size() - std::min(first, keys.size())));
    };
    fetch_homes(block_at(0));
    for (std::size_t first = 0; first < keys.size(); first += kBlock) {
      const std::span<const float* const> rows =
          find_rows(block_at(first), block_at(first + kBlock), step);
      for (std::size_t at = 0; at < rows.size(); ++at) {
        if (rows[at] != nullptr) visit(first + at, rows[at]);
      }
    }
  }

 private:
  // Keys go through each stage in blocks. In a large table a prefetch also misses the TLB, and
  // those misses overlap only if the prefetches come close together.
  static constexpr std::size_t kBlock = 64;

  void fetch_homes(std::span<const FeatureKey> block);
  // Of the block whose homes were fetched last. It fetches those of the next on the way.
  std::span<const float* const> find_rows(std::span<const FeatureKey> block,
                                          std::span<const FeatureKey> next, std::uint64_t step);
  [[nodiscard]] const float* find_row(const FeatureKey& key, std::uint64_t step) const;

  const TableSet& tables_;
  Reclaimer::Reader reader_;
  std::size_t floats_read_;
  std::array<const Entry*, kBlock> homes_{};
  std::array<const float*, kBlock> rows_{};
};

}  // namespace freshet
