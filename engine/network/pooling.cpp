#include "engine/network/pooling.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/network/pooling.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace freshet::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// One vector's worth of columns in a matrix, or in none.
template <class D, class Float>
struct Band {
  Float* first = nullptr;
  std::size_t stride = 0;

  explicit operator bool() const { return first != nullptr; }
  HWY_INLINE hn::Vec<D> operator[](std::size_t row) const {
    return hn::LoadU(D(), first + row * stride);
  }
  HWY_INLINE void set(std::size_t row, hn::Vec<D> values) const {
    hn::StoreU(values, D(), first + row * stride);
  }
  HWY_INLINE void add(std::size_t row, hn::Vec<D> values) const { set(row, (*this)[row] + values); }
};

template <class D>
HWY_INLINE Band<D, float> band_of(Signal* signal, Matrix Signal::*matrix, std::size_t column) {
  if (signal == nullptr) return {};
  return {(signal->*matrix)[0] + column, signal->width()};
}

// The vector of the example whose terms begin at `next`, which is moved past them.
template <class D>
HWY_INLINE hn::Vec<D> take_vector(const Term*& next, const Term* end, Band<D, const float> rows) {
  const std::uint32_t example = next->example;
  auto vector = rows[next->row] * hn::Set(D(), next->weight);
  while (++next != end && next->example == example)
    vector += rows[next->row] * hn::Set(D(), next->weight);
  return vector;
}

// Columns are the outer loop, so that a vector stays in one register whatever its width.
template <class D>
void pool_band(D /*tag*/, std::size_t column, std::span<const Term> terms, const Matrix& rows,
               const PoolTargets& targets) {
  const Band<D, const float> from{rows[0] + column, rows.width()};
  const auto side_by_side =
      band_of<D>(targets.side_by_side, &Signal::value, targets.offset + column);
  const auto sum = band_of<D>(targets.sum, &Signal::value, column);
  const auto squares = band_of<D>(targets.squares, &Signal::value, column);
  for (const Term *next = terms.data(), *end = next + terms.size(); next != end;) {
    const std::uint32_t example = next->example;
    const auto vector = take_vector(next, end, from);
    if (side_by_side) side_by_side.set(example, vector);
    if (sum) sum.add(example, vector);
    if (squares) squares.add(example, vector * vector);
  }
}

template <class D>
void pool_band(D tag, std::size_t column, std::span<const Term> terms, const Matrix& rows,
               const PoolTargets& targets, float l2, Matrix& gradients) {
  const Band<D, const float> from{rows[0] + column, rows.width()};
  const Band<D, float> to{gradients[0] + column, gradients.width()};
  const auto side_by_side =
      band_of<D>(targets.side_by_side, &Signal::gradient, targets.offset + column);
  const auto sum = band_of<D>(targets.sum, &Signal::gradient, column);
  const auto squares = band_of<D>(targets.squares, &Signal::gradient, column);
  for (const Term *next = terms.data(), *end = next + terms.size(); next != end;) {
    const Term* term = next;
    const auto vector = take_vector(next, end, from);
    auto gradient = vector * hn::Set(tag, l2);
    if (side_by_side) gradient += side_by_side[term->example];
    if (sum) gradient += sum[term->example];
    if (squares) gradient += squares[term->example] * (vector + vector);
    for (; term != next; ++term) to.add(term->row, gradient * hn::Set(tag, term->weight));
  }
}

// Covers the width with the widest vectors that fit.
template <std::size_t kMostLanes = 16, class... Arguments>
HWY_INLINE void for_bands(std::size_t column, std::size_t width, Arguments&... arguments) {
  const hn::CappedTag<float, kMostLanes> tag;
  for (; column + hn::Lanes(tag) <= width; column += hn::Lanes(tag))
    pool_band(tag, column, arguments...);
  if constexpr (kMostLanes > 1)
    for_bands<kMostLanes == 4 ? 1 : kMostLanes / 2>(column, width, arguments...);
}

void forward(std::span<const Term> terms, const Matrix& rows, const PoolTargets& targets) {
  for_bands(0, rows.width(), terms, rows, targets);
}

void backward(std::span<const Term> terms, const Matrix& rows, const PoolTargets& targets, float l2,
              Matrix& gradients) {
  for_bands(0, rows.width(), terms, rows, targets, l2, gradients);
}

}  // namespace
}  // namespace freshet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace freshet {

HWY_EXPORT(forward);
HWY_EXPORT(backward);

void pool(std::span<const Term> terms, const Matrix& rows, const PoolTargets& targets) {
  if (!terms.empty()) HWY_DYNAMIC_DISPATCH(forward)(terms, rows, targets);
}

void pool_backward(std::span<const Term> terms, const Matrix& rows, const PoolTargets& targets,
                   float l2, Matrix& gradients) {
  if (!terms.empty()) HWY_DYNAMIC_DISPATCH(backward)(terms, rows, targets, l2, gradients);
}

}  // namespace freshet
#endif
