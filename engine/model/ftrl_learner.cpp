#include "engine/model/ftrl_learner.h"

#include <cstring>

#include "engine/table/table_walk.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/model/ftrl_learner.cpp"
#include <hwy/foreach_target.h>

#include "optim/ftrl_inl.h"

HWY_BEFORE_NAMESPACE();
namespace freshet::HWY_NAMESPACE {
namespace {

// An example has too few keys to fill wider vectors well.
using Floats = hn::CappedTag<float, 8>;
using Vector = hn::Vec<Floats>;
constexpr std::size_t kLanes = hn::MaxLanes(Floats());

// Turns rows into a vector for each of their parts. Each row is one 16-byte load.
template <class D>
HWY_INLINE void load_rows(D tag, float* const* rows, hn::Vec<D>& w, hn::Vec<D>& n, hn::Vec<D>& z) {
  if constexpr (kLanes == 1) {
    w = hn::Set(tag, rows[0][kWeight]);
    n = hn::Set(tag, rows[0][kAccumulator]);
    z = hn::Set(tag, rows[0][kLinear]);
  } else {
    const auto load = [&](std::size_t i) HWY_ATTR {
      const hn::CappedTag<float, 4> quad;
      if constexpr (kLanes == 8) {
        return Combine(tag, hn::LoadU(quad, rows[i + 4] - 1), hn::LoadU(quad, rows[i] - 1));
      } else {
        return hn::LoadU(tag, rows[i] - 1);
      }
    };
    const auto first = load(0);
    const auto second = load(1);
    const auto third = load(2);
    const auto fourth = load(3);
    w = InterleaveUpper(tag, InterleaveLower(tag, first, third),
                        InterleaveLower(tag, second, fourth));
    const auto odd = InterleaveUpper(tag, first, third);
    const auto even = InterleaveUpper(tag, second, fourth);
    n = InterleaveLower(tag, odd, even);
    z = InterleaveUpper(tag, odd, even);
  }
}

HWY_INLINE void store_rows(float* const* rows, Vector w, Vector n, Vector z) {
  std::array<float, kLanes> weights;
  std::array<float, 2 * kLanes> slots;
  hn::StoreU(w, Floats(), weights.data());
  hn::StoreInterleaved2(n, z, Floats(), slots.data());
#pragma GCC unroll 8
  for (std::size_t i = 0; i < kLanes; ++i) {
    float* row = rows[i];
    std::memcpy(row + kAccumulator, &slots[2 * i], 2 * sizeof(float));
    store_shared(row[kWeight], weights[i]);
  }
}

// Each row's gradient is `factor` times its value. idle() is called while the arithmetic runs.
template <class Rule, class Idle>
HWY_INLINE void update_rows(const Rule& rule, float* const* rows, const float* values,
                            std::size_t count, float factor, Dither dither, Idle idle) {
  const Floats tag;
  Vector w;
  Vector n;
  Vector z;
  for (std::size_t at = 0; at < count; at += kLanes) {
    load_rows(tag, rows + at, w, n, z);
    rule.step(hn::Set(tag, factor) * hn::LoadU(tag, values + at), w, n, z, dither);
    idle();
    store_rows(rows + at, w, n, z);
  }
}

void apply_gradients(const FtrlLearner& learner, float* const* rows, const float* gradients,
                     std::size_t count) {
  update_rows(FtrlRule<Floats>(learner.params()), rows, gradients, count, 1,
              Dither(learner.examples), [] {});
}

template <bool kSquareRoot>
void learn_with(FtrlLearner& learner, const ExampleBatch& batch,
                std::span<const std::uint64_t> steps, std::span<Score> scores) {
  const Floats tag;
  const ModelSettings& settings = learner.settings;
  FtrlRule<Floats, kSquareRoot> rule(learner.params());
  const bool scheduled = settings.scheduled_ftrl.has_value();
  TableWalk walk(learner.tables, batch.features.keys.all(), learner.padding.values.data());
  float** rows = learner.rows.data();
  float* values = learner.values.data();
  for (std::size_t i = 0; i < scores.size(); ++i) {
    const Example& example = batch.examples[i];
    __builtin_prefetch(batch.examples.data() +
                       std::min(i + 4, scores.size()));  // Another core wrote them.
    learner.tables.advance_to(steps[i]);
    std::size_t count = walk.touch_until(example.keys_end, rows, values);
    if (settings.bias) {
      rows[count] = learner.bias.values.data();
      values[count++] = 1;
    }
    std::fill_n(rows + count, kLanes, learner.padding.values.data());
    std::fill_n(values + count, kLanes, 0.0F);

    Vector w;
    Vector n;
    Vector z;
    Vector terms = hn::Zero(tag);
    for (std::size_t at = 0; at < count; at += kLanes) {
      load_rows(tag, rows + at, w, n, z);
      terms = terms + w * hn::LoadU(tag, values + at);
    }
    scores[i] = score(settings.loss, hn::GetLane(hn::SumOfLanes(tag, terms)), example.label);

    update_rows(rule, rows, values, count, bounded_float(scores[i].gradient * example.weight),
                Dither(learner.examples), [&]() HWY_ATTR { walk.prefetch_more(); });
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

HWY_EXPORT(apply_gradients);
HWY_EXPORT(learn_batch);

constexpr std::size_t kBiasAndPadding = 16;

FtrlParams FtrlLearner::params() const {
  const auto& scheduled = settings.scheduled_ftrl;
  if (!scheduled) return settings.ftrl;
  return ftrl_params(scheduled->rule, learning_rate(scheduled->schedule, examples / batch_size));
}

void FtrlLearner::learn(const ExampleBatch& batch, std::span<const std::uint64_t> steps,
                        std::span<Score> scores) {
  const std::size_t most =
      std::min(batch.features.keys.size(), kMaxKeysPerExample) + kBiasAndPadding;
  if (rows.size() < most) {
    rows.resize(most);
    values.resize(most);
  }
  HWY_DYNAMIC_DISPATCH(learn_batch)(*this, batch, steps, scores);
}

void FtrlLearner::learn_together(LinearExchange& exchange, const ExampleBatch& batch,
                                 std::uint64_t step, std::span<Score> scores) {
  exchange.fetch(batch, step);
  std::array<double, 2> totals{0, static_cast<double>(scores.size())};
  auto& [bias_gradient, all_examples] = totals;
  for (std::size_t i = 0; i < scores.size(); ++i) {
    float margin = bias.values[kWeight];
    exchange.for_keys(
        i, [&](const float* row, float value, float*) { margin += row[kWeight] * value; });
    scores[i] = score(settings.loss, margin, batch.examples[i].label);
    const double gradient = scores[i].gradient * batch.examples[i].weight;
    exchange.for_keys(i, [&](const float*, float value, float* sum) {
      *sum += LinearExchange::bounded(gradient * value);
    });
    bias_gradient += gradient;
  }
  const LinearExchange::Updates& updates = exchange.push();
  HWY_DYNAMIC_DISPATCH(apply_gradients)
  (*this, updates.rows.data(), updates.gradients.data(), updates.count);

  exchange.team().sum(totals);
  if (settings.bias) {
    rows.assign(kBiasAndPadding, padding.values.data());
    values.assign(kBiasAndPadding, 0);
    rows.front() = bias.values.data();
    values.front() = bounded_float(bias_gradient);
    HWY_DYNAMIC_DISPATCH(apply_gradients)(*this, rows.data(), values.data(), 1);
  }
  tables.enforce_limits();
  examples += static_cast<std::uint64_t>(all_examples);
}

}  // namespace freshet
#endif
