#include "engine/table/row_pool.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/table/entry.h"
#include "freshet/error.h"

namespace freshet {
namespace {

constexpr std::size_t kRowsBetweenReadying = 1024;
constexpr std::size_t kBytesReadied = std::size_t{10} << 20;

}  // namespace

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
  const std::size_t row_bytes = row_floats_ * sizeof(float);
  if (!chunk.memory) {
    chunk.memory.emplace(kChunkRows * row_bytes);
    starts_[first] = reinterpret_cast<float*>(chunk.memory->data());
  }
  std::size_t row = chunk.begun;
  if (chunk.free.empty()) {
    if (readies_memory_ && first > 0 && row % kRowsBetweenReadying == 0) {
      chunk.memory->populate_in_background(
          row * row_bytes, std::min(row * row_bytes + kBytesReadied, kChunkRows * row_bytes));
    }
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
