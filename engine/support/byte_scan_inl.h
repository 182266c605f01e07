// Highway includes this once for each instruction set.
#if defined(FRESHET_SUPPORT_BYTE_SCAN_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FRESHET_SUPPORT_BYTE_SCAN_INL_H
#undef FRESHET_SUPPORT_BYTE_SCAN_INL_H
#else
#define FRESHET_SUPPORT_BYTE_SCAN_INL_H
#endif

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace freshet::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr std::size_t kBlock = 64;

// A bit for each of the kBytes at `block` that is one of the wanted.
template <std::size_t kBytes = kBlock, class... Chars>
HWY_INLINE std::uint64_t bits_of(const char* block, Chars... wanted) {
  const hn::CappedTag<std::uint8_t, kBytes> tag;
  std::uint64_t bits = 0;
#pragma GCC unroll 4
  for (std::size_t at = 0; at < kBytes; at += hn::Lanes(tag)) {
    const auto bytes = hn::LoadU(tag, reinterpret_cast<const std::uint8_t*>(block + at));
    auto found = hn::FirstN(tag, 0);
    ((found = hn::Or(found, bytes == hn::Set(tag, static_cast<std::uint8_t>(wanted)))), ...);
    std::uint64_t part = 0;
    hn::StoreMaskBits(tag, found, reinterpret_cast<std::uint8_t*>(&part));
    bits |= part << at;
  }
  return bits;
}

}  // namespace freshet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
