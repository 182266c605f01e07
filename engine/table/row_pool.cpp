#include "engine/table/row_pool.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/table/entry.h"
#include "freshet/error.h"

namespace freshet {

std::uint32_t RowPool::allocate() {
  if (with_room_.empty()) {
    if (chunks_.size() == kMaxRows / kChunkRows) {
      throw Error(
          fmt::format("the tables are at their limit of {} rows; set steps_to_live", kMaxRows));
    }
    chunks_.emplace_back();
    with_room_.insert(chunks_.size() - 1);
  }
  const std::size_t first = *with_room_.begin();
  Chunk& chunk = chunks_[first];
  if (!chunk.memory) {
    const std::size_t bytes = kChunkRows * row_floats_ * sizeof(float);
    chunk.memory.emplace(bytes);
    // A pool that has filled a chunk is likely to fill the next.
    if (first > 0) chunk.memory->populate_in_background(0, bytes);
    starts_[first] = reinterpret_cast<float*>(chunk.memory->data());
  }
  std::size_t row = chunk.begun;
  if (chunk.free.empty()) {
    ++chunk.begun;
  } else {
    row = chunk.free.back();
    chunk.free.pop_back();
  }
  if (chunk.free.empty() && chunk.begun == kChunkRows) with_room_.erase(with_room_.begin());
  if (chunk.live++ == 0) ++occupied_chunks_;
  ++live_;
  return static_cast<std::uint32_t>(first * kChunkRows + row);
}

void RowPool::retire(std::uint32_t number) {
  if (--chunks_[number / kChunkRows].live == 0) --occupied_chunks_;
  --live_;
  retired_.push(reclaimer_.epoch(), number);
}

void RowPool::reclaim(std::uint64_t safe_epoch) {
  retired_.release_before(safe_epoch, [&](std::uint32_t number) {
    Chunk& chunk = chunks_[number / kChunkRows];
    if (chunk.free.empty()) with_room_.insert(number / kChunkRows);
    chunk.free.push_back(static_cast<std::uint16_t>(number % kChunkRows));
    if (chunk.free.size() == chunk.begun) chunk = {};
  });
}

void RowPool::compact(std::uint32_t& number) {
  const std::uint32_t old = number;
  const std::size_t needed = needed_chunks();
  if (old / kChunkRows < needed || with_room_.empty() || *with_room_.begin() >= needed) return;
  const std::uint32_t moved = allocate();
  std::copy_n((*this)[old], row_floats_, (*this)[moved]);
  store_shared(number, moved, std::memory_order_release);
  retire(old);
}

}  // namespace freshet
