#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "engine/table/pages.h"
#include "engine/table/reclaimer.h"

namespace freshet {

// The memory of rows that are too long to lie beside their keys. It fills its first chunks first,
// and gives a chunk back to the system once that is empty.
class RowPool {
 public:
  // With `readies_memory`, another thread keeps a few megabytes ready beyond the first chunk.
  RowPool(std::size_t row_floats, bool readies_memory, const Reclaimer& reclaimer)
      : row_floats_(row_floats), readies_memory_(readies_memory), reclaimer_(reclaimer) {}

  // Any thread may call it.
  float* operator[](std::uint32_t number) const {
    return starts_[number / kChunkRows] + number % kChunkRows * row_floats_;
  }

  std::uint32_t allocate();
  // The row is reused once reclaim() has passed the current epoch.
  void retire(std::uint32_t number);
  void reclaim(std::uint64_t safe_epoch);

  [[nodiscard]] std::size_t live_bytes() const { return live_ * row_floats_ * sizeof(float); }
  // Whether the live rows are spread over many more chunks than they need.
  [[nodiscard]] bool sparse() const {
    return occupied_chunks_ > needed_chunks() + needed_chunks() / 16 + 1;
  }
  // If the row lies beyond the chunks that are needed, moves it into them and updates `number`.
  void compact(std::uint32_t& number);

 private:
  static constexpr std::size_t kChunkRows = std::size_t{1} << 16;
  static constexpr std::size_t kMaxRows = std::size_t{1} << 32;

  struct Chunk {
    std::optional<Pages> memory;
    std::size_t begun = 0;            // The rows from here on have never been used.
    std::size_t live = 0;             // Neither retired nor free.
    std::vector<std::uint16_t> free;  // Among those that are begun.
  };

  [[nodiscard]] std::size_t needed_chunks() const { return (live_ + kChunkRows - 1) / kChunkRows; }

  std::size_t row_floats_;
  bool readies_memory_;
  Pages start_table_{kMaxRows / kChunkRows * sizeof(float*)};
  float** starts_ = reinterpret_cast<float**>(start_table_.data());

  const Reclaimer& reclaimer_;
  alignas(64) std::vector<Chunk> chunks_;
  std::set<std::size_t> with_room_;
  std::size_t live_ = 0;
  std::size_t occupied_chunks_ = 0;  // Those with a live row.
  RetiredQueue<std::uint32_t> retired_;
};

}  // namespace freshet
