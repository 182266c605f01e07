#include "engine/model/ftrl_learner.h"

#include <cstring>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/model/ftrl_learner.cpp"
#include <hwy/foreach_target.h>

#include "engine/model/example_rows_inl.h"
#include "optim/ftrl_inl.h"

HWY_BEFORE_NAMESPACE();
namespace freshet::HWY_NAMESPACE {
namespace {

// An example has too few keys to fill wider vectors well.
using Floats = hn::CappedTag<float, 8>;
using Vector = hn::Vec<Floats>;
constexpr std::size_t kLanes = hn::MaxLanes(Floats());

using Counts = hn::RebindToUnsigned<Floats>;

// The last 16 bytes of some entries, with a vector for each of their parts.
struct Rows {
  Vector counts;  // As bits.
  Vector w;
  Vector n;
  Vector z;
};

template <class D>
HWY_INLINE Rows load_rows(D tag, float* const* rows) {
  if constexpr (hn::MaxLanes(D()) == 1) {
    const auto part = [&](int at) HWY_ATTR { return hn::LoadU(tag, rows[0] + at); };
    return {part(-1), part(kWeight), part(kAccumulator), part(kLinear)};
  } else {
    const auto load = [&](std::size_t first) HWY_ATTR {
      return side_by_side(
          tag,
          [&](std::size_t i) HWY_ATTR { return hn::LoadU(hn::CappedTag<float, 4>(), rows[i] - 1); },
          first, 4);
    };
    const std::array<hn::Vec<D>, 4> loaded{load(0), load(1), load(2), load(3)};
    const auto even_low = InterleaveLower(tag, loaded[0], loaded[2]);
    const auto odd_low = InterleaveLower(tag, loaded[1], loaded[3]);
    const auto even_high = InterleaveUpper(tag, loaded[0], loaded[2]);
    const auto odd_high = InterleaveUpper(tag, loaded[1], loaded[3]);
    return {InterleaveLower(tag, even_low, odd_low), InterleaveUpper(tag, even_low, odd_low),
            InterleaveLower(tag, even_high, odd_high), InterleaveUpper(tag, even_high, odd_high)};
  }
}

// Writes the rows from `at` on, and with them what the lists say that their entries are owed.
HWY_INLINE void store_rows(const RowLists::View& lists, std::size_t at, const Rows& rows) {
  const auto occurrences = hn::LoadU(Counts(), lists.occurrences + at);
  const auto counts =
      hn::Min(hn::BitCast(Counts(), rows.counts), hn::Not(occurrences)) + occurrences;
  std::array<std::uint64_t, kLanes> fronts;
  std::array<std::uint64_t, kLanes> backs;
  hn::StoreInterleaved2(hn::BitCast(Floats(), counts), rows.w, Floats(),
                        reinterpret_cast<float*>(fronts.data()));
  hn::StoreInterleaved2(rows.n, rows.z, Floats(), reinterpret_cast<float*>(backs.data()));
  keep_in_memory(fronts);
  keep_in_memory(backs);
#pragma GCC unroll 8
  for (std::size_t i = 0; i < kLanes; ++i) {
    float* row = lists.rows[at + i];
    store_shared(*reinterpret_cast<std::uint64_t*>(row - 1), fronts[i]);
    std::memcpy(row + kAccumulator, &backs[i], sizeof(backs[i]));
    Entry::of_inline_row(row).store_stamp(lists.stamps[at + i]);
  }
}

template <bool kSquareRoot>
void learn_with(FtrlLearner& learner, const ExampleBatch& batch,
                std::span<const std::uint64_t> steps, std::span<Score> scores) {
  const Floats tag;
  const ModelSettings& settings = learner.settings;
  FtrlRule<Floats, kSquareRoot> rule(learner.params());
  const bool scheduled = settings.scheduled_ftrl.has_value();
  ExampleRows walk(learner.tables, batch, steps, learner.memory, learner.padding.values.data(),
                   settings.bias ? learner.bias.values.data() : nullptr);
  learner.loaded.resize(std::max(learner.loaded.size(), 4 * learner.memory.lists[0].rows.size()));
  Rows* const loaded = reinterpret_cast<Rows*>(learner.loaded.data());
  for (std::size_t i = 0; i < scores.size(); ++i) {
    const Example& example = batch.examples[i];
    walk.next();
    const RowLists::View lists = walk.lists();
    const std::size_t count = walk.count();

    Vector terms = hn::Zero(tag);
    for (std::size_t at = 0; at < count; at += kLanes) {
      const Rows rows = loaded[at / kLanes] = load_rows(tag, lists.rows + at);
      terms = terms + rows.w * hn::LoadU(tag, lists.values + at);
    }
    scores[i] = score(settings.loss, hn::GetLane(hn::SumOfLanes(tag, terms)), example.label);
    walk.look_ahead();

    const Dither dither(learner.examples);
    const Vector gradient = hn::Set(tag, bounded_float(scores[i].gradient * example.weight));
    for (std::size_t at = 0; at < count; at += kLanes) {
      Rows rows = loaded[at / kLanes];
      rule.step(gradient * hn::LoadU(tag, lists.values + at), rows.w, rows.n, rows.z, dither);
      store_rows(lists, at, rows);
    }
    learner.tables.enforce_limits();
    ++learner.examples;
    if (scheduled && learner.examples % learner.batch_size == 0) [[unlikely]]
      rule = decltype(rule)(learner.params());
  }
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
