#include "engine/table/row_pool.h"

#include <fmt/format.h>

#include "freshet/error.h"

namespace freshet {

std::uint32_t RowPool::allocate() {
  if (!free_.empty()) {
    const std::uint32_t number = free_.back();
    free_.pop_back();
    return number;
  }
  if (allocated_ == kMaxRows) {
    throw Error(
        fmt::format("the tables are at their limit of {} rows; set steps_to_live", kMaxRows));
  }
  if (allocated_ % kChunkRows == 0) {
    const Pages& chunk = memory_.emplace_back(kChunkRows * row_floats_ * sizeof(float));
    chunks_[allocated_ / kChunkRows] = reinterpret_cast<float*>(chunk.data());
  }
  return static_cast<std::uint32_t>(allocated_++);
}

void RowPool::reclaim(std::uint64_t safe_epoch) {
  retired_.release_before(safe_epoch, [&](std::uint32_t number) { free_.push_back(number); });
}

}  // namespace freshet
