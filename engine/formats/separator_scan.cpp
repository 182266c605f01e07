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

std::size_t scan(std::string_view line, char separator, std::span<std::uint32_t> ends) {
  const Bytes tag;
  const auto is_separator = [&](auto bytes) HWY_ATTR {
    return bytes == hn::Set(tag, static_cast<std::uint8_t>(separator));
  };
  const auto is_special = [&](auto bytes) HWY_ATTR {
    return hn::Or(bytes == hn::Set(tag, '"'),
                  hn::Or(bytes == hn::Set(tag, '\n'), bytes == hn::Set(tag, '\r')));
  };

  std::size_t count = 0;
  for (std::size_t at = 0; at < line.size(); at += kBlock) {
    const std::size_t left = line.size() - at;
    const std::uint64_t inside = left < kBlock ? (1ULL << left) - 1 : ~0ULL;
    if ((bits_where(&line[at], is_special) & inside) != 0 || count + kScanSlack > ends.size()) {
      return ends.size();
    }
    std::uint64_t bits = bits_where(&line[at], is_separator) & inside;
    std::uint32_t* out = &ends[count];
    count += static_cast<std::size_t>(std::popcount(bits));
    // A fixed number at a time: writing too many is cheaper than a mispredicted branch.
    constexpr int kAtOnce = 12;
    do {
#pragma GCC unroll kAtOnce
      for (int i = 0; i < kAtOnce; ++i) {
        *out++ = static_cast<std::uint32_t>(at + std::countr_zero(bits | 1ULL << 63));
        bits &= bits - 1;
      }
    } while (bits != 0);
  }
  return count;
}

}  // namespace
}  // namespace freshet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace freshet {

HWY_EXPORT(scan);

std::size_t find_separators(std::string_view line, char separator, std::span<std::uint32_t> ends) {
  return HWY_DYNAMIC_DISPATCH(scan)(line, separator, ends);
}

}  // namespace freshet
#endif
