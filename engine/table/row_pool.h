#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "engine/table/pages.h"
#include "engine/table/reclaimer.h"

namespace freshet {

// The memory of rows that are too long to lie beside their keys. They never move.
class RowPool {
 public:
  RowPool(std::size_t row_floats, const Reclaimer& reclaimer)
      : row_floats_(row_floats), reclaimer_(reclaimer) {}

  // Any thread may call it.
  float* operator[](std::uint32_t number) const {
    return chunks_[number / kChunkRows] + number % kChunkRows * row_floats_;
  }

  std::uint32_t allocate();
  // The row is reused once reclaim() has passed the current epoch.
  void retire(std::uint32_t number) { retired_.push(reclaimer_.epoch(), number); }
  void reclaim(std::uint64_t safe_epoch);

 private:
  static constexpr std::size_t kChunkRows = std::size_t{1} << 16;
  static constexpr std::size_t kMaxRows = std::size_t{1} << 32;

  std::size_t row_floats_;
  Pages chunk_table_{kMaxRows / kChunkRows * sizeof(float*)};
  float** chunks_ = reinterpret_cast<float**>(chunk_table_.data());

  const Reclaimer& reclaimer_;
  std::vector<Pages> memory_;
  std::size_t allocated_ = 0;
  std::vector<std::uint32_t> free_;
  RetiredQueue<std::uint32_t> retired_;
};

}  // namespace freshet
