#include "engine/formats/separator_scan.h"

#include <algorithm>
#include <array>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/formats/separator_scan.cpp"
#include <hwy/foreach_target.h>

#include "engine/support/byte_scan_inl.h"
#include "engine/support/gather_inl.h"

HWY_BEFORE_NAMESPACE();
namespace freshet::HWY_NAMESPACE {
namespace {

constexpr std::size_t kLead = 1024;  // The next records follow in memory, fresh from another core.

// Lists `first` plus the place of each bit, and may write up to 16 more.
HWY_INLINE std::int32_t* list_bits(std::uint64_t bits, std::int32_t first, std::int32_t* list) {
#if FRESHET_AVX512
  const hn::CappedTag<std::int32_t, 16> tag;
  auto places = hn::Iota(tag, 0) + hn::Set(tag, first);
#pragma GCC unroll 4
  for (int part = 0; part < 4; ++part, bits >>= 16, places += hn::Set(tag, 16)) {
    const hn::Mask<decltype(tag)> set{static_cast<std::uint16_t>(bits)};
    hn::StoreU(compress(places, set), tag, list);
    list += hn::CountTrue(tag, set);
  }
  return list;
#else
  // A fixed number at a time, so that few branches are mispredicted.
  constexpr int kAtOnce = 10;
  std::int32_t* const end = list + std::popcount(bits);
  for (; list < end; list += kAtOnce) {
#pragma GCC unroll kAtOnce
    for (int i = 0; i < kAtOnce; ++i, bits &= bits - 1) list[i] = first + std::countr_zero(bits);
  }
  return end;
#endif
}

// Cell i lies between the places edges[i] and edges[i + 1] of the line.
HWY_INLINE void make_cells(const char* line, const std::int32_t* edges, std::size_t count,
                           Cell* cells) {
  const hn::RebindToSigned<Words> signed_words;
  const auto load = [&](std::size_t i) HWY_ATTR {
    const auto places = hn::LoadU(hn::Rebind<std::int32_t, Words>(), edges + i);
    return hn::BitCast(Words(), hn::PromoteTo(signed_words, places));
  };
  for (std::size_t i = 0; i < count; i += kWords) {
    const WordVector begins = load(i) + all_words(1);
    store_pairs(begins + all_words(reinterpret_cast<std::uintptr_t>(line)), load(i + 1) - begins,
                cells + i);
  }
}

std::size_t scan(std::string_view line, char separator, std::span<Cell> cells) {
  constexpr std::size_t kStretch = 16 * kBlock;
  std::array<std::int32_t, kStretch + 32> edges;
  edges[0] = -1;
  std::size_t count = 0;
  for (std::size_t at = 0;;) {
    const std::size_t end = std::min(at + kStretch, line.size());
    std::int32_t* next = &edges[1];
    for (; at < end; at += kBlock) {
      const char* block = line.data() + at;
      __builtin_prefetch(block + kLead);
      const std::uint64_t inside = ~0ULL >> (kBlock - std::min(end - at, kBlock));
      if ((bits_of(block, '"', '\n', '\r') & inside) != 0) return 0;
      next = list_bits(bits_of(block, separator) & inside, static_cast<std::int32_t>(at), next);
    }
    if (end == line.size()) *next++ = static_cast<std::int32_t>(end);
    const auto found = static_cast<std::size_t>(next - &edges[1]);
    if (count + found + Row::kSpareCells > cells.size()) return 0;
    make_cells(line.data(), edges.data(), found, &cells[count]);
    count += found;
    if (end == line.size()) return count;
    edges[0] = edges[found];
  }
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
