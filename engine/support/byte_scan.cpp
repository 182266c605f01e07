#include "engine/support/byte_scan.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/support/byte_scan.cpp"
#include <hwy/foreach_target.h>

#include "engine/support/byte_scan_inl.h"

HWY_BEFORE_NAMESPACE();
namespace freshet::HWY_NAMESPACE {
namespace {

// For text of kBytes to twice that. The two loads overlap, so nothing past the text is read.
template <std::size_t kBytes>
HWY_INLINE std::uint64_t from_both_ends(std::string_view text, std::string_view wanted) {
  const std::size_t last = text.size() - kBytes;
  std::uint64_t bits = 0;
  for (const char c : wanted)
    bits |= bits_of<kBytes>(text.data(), c) | bits_of<kBytes>(&text[last], c) << last;
  return bits;
}

std::uint64_t find(std::string_view text, std::string_view wanted) {
  text = text.substr(0, kBlock);
  if (text.size() >= 32) return from_both_ends<32>(text, wanted);
  if (text.size() >= 16) return from_both_ends<16>(text, wanted);
  if (text.size() >= 8) return from_both_ends<8>(text, wanted);
  std::uint64_t bits = 0;
  for (const char c : wanted) {
    for (std::size_t i = 0; i < text.size(); ++i) bits |= std::uint64_t{text[i] == c} << i;
  }
  return bits;
}

}  // namespace
}  // namespace freshet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace freshet {

HWY_EXPORT(find);

std::uint64_t find_bytes(std::string_view text, std::string_view wanted) {
  return HWY_DYNAMIC_DISPATCH(find)(text, wanted);
}

}  // namespace freshet
#endif
