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

#undef FRESHET_AVX512
#define FRESHET_AVX512 (HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3)

HWY_BEFORE_NAMESPACE();
namespace freshet::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using FourFloats = hn::CappedTag<float, 4>;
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

// The reverse: calls take(first, piece), take(first + stride, piece) and so on.
template <class PieceTag, class V, class Take>
HWY_INLINE void for_each_piece(V whole, Take take, std::size_t first = 0, std::size_t stride = 1) {
  constexpr std::size_t kPieces = hn::MaxLanes(hn::DFromV<V>()) / hn::MaxLanes(PieceTag());
  if constexpr (kPieces == 1) {
    take(first, whole);
  } else {
    const hn::Half<hn::DFromV<V>> half;
    for_each_piece<PieceTag>(LowerHalf(half, whole), take, first, stride);
    for_each_piece<PieceTag>(UpperHalf(half, whole), take, first + kPieces / 2 * stride, stride);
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

#if FRESHET_AVX512
// Moves the chosen lanes to the front. Highway's own goes through a table for words, and otherwise
// uses a form that waits for the last value of its register on AMD's processors.
template <class T>
HWY_INLINE hn::Vec512<T> compress(hn::Vec512<T> lanes, hn::Mask512<T> chosen) {
  if constexpr (sizeof(T) == sizeof(std::uint64_t)) {
    return {_mm512_mask_compress_epi64(lanes.raw, chosen.raw, lanes.raw)};
  } else {
    return {_mm512_mask_compress_epi32(lanes.raw, chosen.raw, lanes.raw)};
  }
}
#endif

// Stores a pair of words for each lane.
HWY_INLINE void store_pairs(WordVector firsts, WordVector seconds, void* to) {
  auto* words = static_cast<std::uint64_t*>(to);
#if FRESHET_AVX512
  // Highway takes three times as many shuffles.
  const __m512i low = _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11);
  const __m512i high = _mm512_setr_epi64(4, 12, 5, 13, 6, 14, 7, 15);
  _mm512_storeu_si512(words, _mm512_permutex2var_epi64(firsts.raw, low, seconds.raw));
  _mm512_storeu_si512(words + kWords, _mm512_permutex2var_epi64(firsts.raw, high, seconds.raw));
#else
  hn::StoreInterleaved2(firsts, seconds, Words(), words);
#endif
}

}  // namespace freshet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
