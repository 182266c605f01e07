#include "engine/formats/separator_scan.h"

#include <array>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/formats/separator_scan.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace freshet::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

constexpr std::size_t kBlock = 64;
constexpr std::size_t kLead = 1024;  // The next records follow in memory, fresh from another core.
using Bytes = hn::CappedTag<std::uint8_t, kBlock>;

// A bit for each of the 64 bytes at `block` that passes the test.
template <class Test>
HWY_INLINE std::uint64_t bits_where(const char* block, Test test) {
  const Bytes tag;
  std::uint64_t bits = 0;
#pragma GCC unroll 4
  for (std::size_t at = 0; at < kBlock; at += hn::Lanes(tag)) {
    std::uint64_t part = 0;
    const auto bytes = hn::LoadU(tag, reinterpret_cast<const std::uint8_t*>(block + at));
    hn::StoreMaskBits(tag, test(bytes), reinterpret_cast<std::uint8_t*>(&part));
    bits |= part << at;
  }
  return bits;
}

std::size_t scan(std::string_view line, char separator, std::span<Cell> cells) {
  const Bytes tag;
  const auto is_separator = [&](auto bytes) HWY_ATTR {
    return bytes == hn::Set(tag, static_cast<std::uint8_t>(separator));
  };
  const auto is_special = [&](auto bytes) HWY_ATTR {
    return hn::Or(bytes == hn::Set(tag, '"'),
                  hn::Or(bytes == hn::Set(tag, '\n'), bytes == hn::Set(tag, '\r')));
  };

  Cell* out = cells.data();
  const Cell* const last_start = cells.data() + cells.size() - Row::kSpareCells;
  const char* begin = line.data();
  for (const char* block = line.data(); block < line.end(); block += kBlock) {
    __builtin_prefetch(block + kLead);
    const auto left = static_cast<std::size_t>(line.end() - block);
    const std::uint64_t inside = left < kBlock ? (1ULL << left) - 1 : ~0ULL;
    if ((bits_where(block, is_special) & inside) != 0 || out > last_start) return 0;
    for (std::uint64_t bits = bits_where(block, is_separator) & inside; bits != 0;
         bits &= bits - 1) {
      const char* end = block + std::countr_zero(bits);
      *out++ = Cell(std::string_view(begin, end));
      begin = end + 1;
    }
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
