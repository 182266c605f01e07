#include "engine/model/ftrl_learner.h"

#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/model/ftrl_learner.cpp"
#include <hwy/foreach_target.h>

#include "engine/model/example_rows_inl.h"
#include "optim/ftrl_inl.h"
#include "optim/shared_lanes_inl.h"

HWY_BEFORE_NAMESPACE();
namespace freshet::HWY_NAMESPACE {
namespace {

// An example's rows are taken in wide vectors, and its last few in a narrow one.
using Wide = hn::CappedTag<float, 16>;
using Narrow = hn::CappedTag<float, RowLists::kPadding>;

// The last 16 bytes of some entries, with a vector for each part: a count (as bits), w, n and z.
template <class D>
using Quads = std::array<hn::Vec<D>, 4>;

#if HWY_TARGET == HWY_SCALAR

HWY_INLINE Quads<Wide> load_quads(Wide tag, float* const* rows) {
  const auto part = [&](int at) { return hn::LoadU(tag, rows[0] + at); };
  return {part(-1), part(kWeight), part(kAccumulator), part(kLinear)};
}

HWY_INLINE void store_quads(Wide /*tag*/, const Quads<Wide>& quads, float* const* rows,
                            const std::uint64_t* stamps) {
  for (std::size_t i = 0; i < quads.size(); ++i) store_shared_lanes(quads[i], rows[0] - 1 + i);
  Entry::of_inline_row(rows[0]).store_stamp(stamps[0]);
}

#else

// Turns vectors of whole entries into vectors of their parts, or back.
template <class D>
HWY_INLINE Quads<D> transposed(D tag, const Quads<D>& in) {
  const auto even_low = InterleaveLower(tag, in[0], in[2]);
  const auto odd_low = InterleaveLower(tag, in[1], in[3]);
  const auto even_high = InterleaveUpper(tag, in[0], in[2]);
  const auto odd_high = InterleaveUpper(tag, in[1], in[3]);
  return {InterleaveLower(tag, even_low, odd_low), InterleaveUpper(tag, even_low, odd_low),
          InterleaveLower(tag, even_high, odd_high), InterleaveUpper(tag, even_high, odd_high)};
}

template <class D>
HWY_INLINE Quads<D> load_quads(D tag, float* const* rows) {
  const auto entry = [&](std::size_t i) HWY_ATTR { return hn::LoadU(FourFloats(), rows[i] - 1); };
  const auto load = [&](std::size_t first) HWY_ATTR { return side_by_side(tag, entry, first, 4); };
  return transposed(tag, {load(0), load(1), load(2), load(3)});
}

template <class D>
HWY_INLINE void store_quads(D tag, const Quads<D>& quads, float* const* rows,
                            const std::uint64_t* stamps) {
  const auto store = [&](std::size_t i, auto entry) HWY_ATTR {
    float* const row = rows[i];
    store_shared_lanes(entry, row - 1);
    Entry::of_inline_row(row).store_stamp(stamps[i]);
  };
  const Quads<D> entries = transposed(tag, quads);
#pragma GCC unroll 4
  for (std::size_t first = 0; first < 4; ++first)
    for_each_piece<FourFloats>(entries[first], store, first, 4);
}

#endif

// Writes the rows from `at` on, and with them what the lists say that their entries are owed.
template <class D>
HWY_INLINE void store_rows(D tag, const RowLists::View& lists, std::size_t at, Quads<D> quads) {
  const hn::RebindToUnsigned<D> counts;
  const auto occurrences = hn::LoadU(counts, lists.occurrences + at);
  quads[0] =
      hn::BitCast(tag, hn::Min(hn::BitCast(counts, quads[0]), hn::Not(occurrences)) + occurrences);
  store_quads(tag, quads, lists.rows + at, lists.stamps + at);
}

template <class Work>
HWY_INLINE void for_each_vector(std::size_t count, Work work) {
  std::size_t at = 0;
  for (; at + hn::MaxLanes(Narrow()) < count; at += hn::MaxLanes(Wide())) work(Wide(), at);
  if (at < count) work(Narrow(), at);
}

template <bool kSquareRoot>
[[gnu::flatten]] void learn_with(FtrlLearner& learner, const ExampleBatch& batch,
                                 std::span<const std::uint64_t> steps, std::span<Score> scores) {
  const ModelSettings& settings = learner.settings;
  FtrlRule<kSquareRoot> rule(learner.params());
  const bool logistic = settings.loss == LossType::kLogistic;
  const bool scheduled = settings.scheduled_ftrl.has_value();
  ExampleRows walk(learner.tables, batch, steps, learner.memory, learner.padding.values.data(),
                   settings.bias ? learner.bias.values.data() : nullptr);
  learner.loaded.resize(std::max(learner.loaded.size(), 4 * learner.memory.lists[0].rows.size()));
  float* const loaded = learner.loaded.data();
  for (std::size_t i = 0; i < scores.size(); ++i) {
    const Example& example = batch.examples[i];
    walk.next();
    const RowLists::View lists = walk.lists();
    const std::size_t count = walk.count();

    // The sum has the same order with or without wide vectors.
    auto terms = hn::Zero(Narrow());
    for_each_vector(count, [&]<class D>(D tag, std::size_t at) HWY_ATTR {
      const Quads<D> quads = load_quads(tag, lists.rows + at);
      *reinterpret_cast<Quads<D>*>(loaded + 4 * at) = quads;
      for_each_piece<Narrow>(quads[1 + kWeight] * hn::LoadU(tag, lists.values + at),
                             [&](std::size_t, auto piece) HWY_ATTR { terms += piece; });
    });
    const float margin = hn::GetLane(hn::SumOfLanes(Narrow(), terms));
    float gradient = 0;
    if (logistic) [[likely]] {
      scores[i].margin = margin;
      gradient = (sigmoid(quad_of(margin))[0] - example.label) * example.weight;
    } else {
      scores[i] = score(settings.loss, margin, example.label);
      gradient = bounded_float(scores[i].gradient * example.weight);
    }
    walk.look_ahead();

    const Dither dither(learner.examples);
    for_each_vector(count, [&]<class D>(D tag, std::size_t at) HWY_ATTR {
      auto [counts, w, n, z] = *reinterpret_cast<const Quads<D>*>(loaded + 4 * at);
      rule.step(hn::Set(tag, gradient) * hn::LoadU(tag, lists.values + at), w, n, z, dither);
      store_rows(tag, lists, at, {counts, w, n, z});
    });
    walk.finish();
    ++learner.examples;
    if (scheduled && learner.examples % learner.batch_size == 0) [[unlikely]]
      rule = decltype(rule)(learner.params());
  }
  if (logistic) complete_logistic_scores(batch.examples, scores);
}

void learn_batch(FtrlLearner& learner, const ExampleBatch& batch,
                 std::span<const std::uint64_t> steps, std::span<Score> scores) {
  if (learner.settings.ftrl.power == 0.5F) return learn_with<true>(learner, batch, steps, scores);
  learn_with<false>(learner, batch, steps, scores);
}

}  // namespace
}  // namespace freshet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace freshet {

HWY_EXPORT(learn_batch);

FtrlParams FtrlLearner::params() const {
  const auto& scheduled = settings.scheduled_ftrl;
  if (!scheduled) return settings.ftrl;
  return ftrl_params(scheduled->rule, learning_rate(scheduled->schedule, examples / batch_size));
}

void FtrlLearner::learn(const ExampleBatch& batch, std::span<const std::uint64_t> steps,
                        std::span<Score> scores) {
  HWY_DYNAMIC_DISPATCH(learn_batch)(*this, batch, steps, scores);
}

}  // namespace freshet
#endif
