// Highway includes this once for each instruction set.
#if defined(FRESHET_SUPPORT_GATHER_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FRESHET_SUPPORT_GATHER_INL_H
#undef FRESHET_SUPPORT_GATHER_INL_H
#else
#define FRESHET_SUPPORT_GATHER_INL_H
#endif

#include <hwy/highway.h>

#include <cstddef>
#include <cstdint>

HWY_BEFORE_NAMESPACE();
namespace freshet::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Words = hn::CappedTag<std::uint64_t, 8>;
using WordVector = hn::Vec<Words>;
constexpr std::size_t kWords = hn::MaxLanes(Words());

HWY_INLINE WordVector all_words(std::uint64_t word) { return hn::Set(Words(), word); }

template <class D>
HWY_INLINE std::uint64_t bits_of_mask(D tag, hn::Mask<D> mask) {
  std::uint64_t bits = 0;
  hn::StoreMaskBits(tag, mask, reinterpret_cast<std::uint8_t*>(&bits));
  return bits;
}

// Has the compiler read an array back from memory, which is quicker than taking a vector apart.
template <class Array>
HWY_INLINE void keep_in_memory(Array& array) {
  asm("" : "+m"(array));
}

// Joins the vectors piece(first), piece(first + stride) and so on into one. Processors' own gather
// instructions are slower.
template <class D, class Piece>
HWY_INLINE hn::Vec<D> side_by_side(D tag, Piece piece, std::size_t first = 0,
                                   std::size_t stride = 1) {
  constexpr std::size_t kPieces =
      hn::MaxLanes(D()) / hn::MaxLanes(hn::DFromV<decltype(piece(0))>());
  if constexpr (kPieces == 1) {
    return piece(first);
  } else {
    const hn::Half<D> half;
    return Combine(tag, side_by_side(half, piece, first + kPieces / 2 * stride, stride),
                   side_by_side(half, piece, first, stride));
  }
}

// Sorts the first and the second words of pair(0), pair(1) and so on into a vector each.
template <class D, class Pair>
HWY_INLINE void split_pairs(D tag, Pair pair, hn::Vec<D>& firsts, hn::Vec<D>& seconds) {
  const hn::Vec<D> even = side_by_side(tag, pair, 0, 2);
  const hn::Vec<D> odd = side_by_side(tag, pair, 1, 2);
  firsts = InterleaveLower(tag, even, odd);
  seconds = InterleaveUpper(tag, even, odd);
}

// The same for pairs of words in memory, at address_of(0) and so on.
template <class D, class AddressOf>
HWY_INLINE void load_pairs(D tag, AddressOf address_of, hn::Vec<D>& firsts, hn::Vec<D>& seconds) {
  if constexpr (hn::MaxLanes(D()) == 1) {
    hn::LoadInterleaved2(tag, address_of(0), firsts, seconds);
  } else {
    const hn::CappedTag<std::uint64_t, 2> two;
    split_pairs(
        tag, [&](std::size_t i) HWY_ATTR { return hn::LoadU(two, address_of(i)); }, firsts,
        seconds);
  }
}

}  // namespace freshet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
