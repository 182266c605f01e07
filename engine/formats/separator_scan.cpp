#include "engine/formats/separator_scan.h"

#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/formats/separator_scan.cpp"
#include <hwy/foreach_target.h>

#include "engine/support/byte_scan_inl.h"

HWY_BEFORE_NAMESPACE();
namespace freshet::HWY_NAMESPACE {
namespace {

constexpr std::size_t kLead = 1024;  // The next records follow in memory, fresh from another core.
constexpr int kCellsAtOnce = 10;

std::size_t scan(std::string_view line, char separator, std::span<Cell> cells) {
  Cell* out = cells.data();
  const Cell* const last_start = cells.data() + cells.size() - Row::kSpareCells;
  const char* begin = line.data();
  for (const char* block = line.data(); block < line.end(); block += kBlock) {
    __builtin_prefetch(block + kLead);
    const auto left = static_cast<std::size_t>(line.end() - block);
    const std::uint64_t inside = left < kBlock ? (1ULL << left) - 1 : ~0ULL;
    if ((bits_of(block, '"', '\n', '\r') & inside) != 0 || out > last_start) return 0;
    std::uint64_t bits = bits_of(block, separator) & inside;
    Cell* const block_end = out + std::popcount(bits);
    const char* const next_begin = bits != 0 ? block + std::bit_width(bits) : begin;
    // A fixed number at a time, so that few branches are mispredicted. The spare ones are
    // overwritten.
    for (; out < block_end; out += kCellsAtOnce) {
#pragma GCC unroll kCellsAtOnce
      for (int i = 0; i < kCellsAtOnce; ++i, bits &= bits - 1) {
        const char* end = block + std::countr_zero(bits);
        out[i] = Cell(std::string_view(begin, static_cast<std::size_t>(end - begin)));
        begin = end + 1;
      }
    }
    out = block_end;
    begin = next_begin;
  }
  *out++ = Cell(std::string_view(begin, line.end()));
  return static_cast<std::size_t>(out - cells.data());
}

}  // namespace
}  // namespace freshet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace freshet {

HWY_EXPORT(scan);

std::size_t split_plain(std::string_view line, char separator, std::span<Cell> cells) {
  return HWY_DYNAMIC_DISPATCH(scan)(line, separator, cells);
}

}  // namespace freshet
#endif
