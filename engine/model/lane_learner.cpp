#include "engine/model/lane_learner.h"

#include <bit>

#include "engine/model/key_scale.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/model/lane_learner.cpp"
#include <hwy/foreach_target.h>

#include "engine/model/example_rows_inl.h"
#include "optim/rounding_inl.h"
#include "optim/shared_lanes_inl.h"

HWY_BEFORE_NAMESPACE();
namespace freshet::HWY_NAMESPACE {
namespace {

// The lanes of one key; or, on a processor without vectors, one of them at a time.
using OneKey = hn::CappedTag<float, kLaneCount>;
constexpr std::size_t kLanesAtOnce = hn::MaxLanes(OneKey());

// The lanes of several keys, side by side.
using Keys = hn::CappedTag<float, 4 * kLaneCount>;
constexpr std::size_t kKeysAtOnce = hn::MaxLanes(Keys()) / kLanesAtOnce;

// The square of a smaller gradient could be a denormal, which is slow.
constexpr float kMinGradient = 1e-18F;

HWY_INLINE hn::Vec<Keys> for_all_keys(const float* lanes) {
  return side_by_side(Keys(), [&](std::size_t) HWY_ATTR { return hn::LoadU(OneKey(), lanes); });
}

// Scales the values on the way.
HWY_INLINE PerLane<float> sum_margins(float* const* rows, float* values, std::size_t count) {
  const OneKey tag;
  std::array<hn::Vec<OneKey>, kLaneCount / kLanesAtOnce> sums;
  sums.fill(hn::Zero(tag));
  for (std::size_t i = 0; i < count; ++i) {
    float* row = rows[i];
    if (!is_plain(row, values[i])) [[unlikely]]
      values[i] = scale_and_observe(row, values[i]);
    for (std::size_t part = 0; part < sums.size(); ++part) {
      sums[part] += hn::LoadU(tag, row + kLaneWeights + part) * hn::Set(tag, values[i]);
    }
  }
  PerLane<float> margins;
  for (std::size_t part = 0; part < sums.size(); ++part)
    hn::StoreU(sums[part], tag, &margins[part]);
  return margins;
}

// Without L1, FTRL-Proximal needs no z:
//   n' = n + g^2
//   w' = w - rate g / (beta + sqrt(n'))
HWY_INLINE void update_rows(ExampleRows& walk, const LaneHead& head,
                            const PerLane<float>& gradients) {
  float* const* rows = walk.lists().rows;
  const float* values = walk.lists().values;
  const std::size_t count = walk.count();
  const float step_unit = head.labels().step_unit();
  const Dither dither(head.noise());
  static constexpr PerLane<float> kRates{lane_rate(0), lane_rate(1), lane_rate(2), lane_rate(3)};
  const Keys tag;
  for (std::size_t lane = 0; lane < kLaneCount; lane += kLanesAtOnce) {
    const auto gradient = for_all_keys(&gradients[lane]);
    const auto rate = for_all_keys(&kRates[lane]) * hn::Set(tag, -step_unit);
    for (std::size_t at = 0; at < count; at += kKeysAtOnce) {
      const auto load = [&](std::size_t part) HWY_ATTR {
        return side_by_side(
            tag, [&](std::size_t i) HWY_ATTR { return hn::LoadU(OneKey(), rows[i] + part + lane); },
            at);
      };
      auto g = gradient *
               side_by_side(
                   tag, [&](std::size_t i) HWY_ATTR { return hn::Set(OneKey(), values[i]); }, at);
      g = hn::IfThenZeroElse(hn::Abs(g) < hn::Set(tag, kMinGradient), g);
      const auto n = load(kLaneAccumulators) + g * g;
      const auto w =
          dither.add(load(kLaneWeights), rate * (g / (hn::Set(tag, kLaneBeta) + hn::Sqrt(n))));

      for_each_piece<OneKey>(
          w,
          [&](std::size_t i, auto lanes)
              HWY_ATTR { store_shared_lanes(lanes, rows[i] + kLaneWeights + lane); },
          at);
      for_each_piece<OneKey>(
          n,
          [&](std::size_t i, auto lanes)
              HWY_ATTR { hn::StoreU(lanes, OneKey(), rows[i] + kLaneAccumulators + lane); },
          at);
    }
  }
}

[[gnu::flatten]] void learn_lanes(LaneLearner& learner, const ExampleBatch& batch,
                                  std::span<const std::uint64_t> steps, std::span<Score> scores) {
  ExampleRows walk(learner.tables, batch, steps, learner.memory, learner.padding.values.data(),
                   learner.bias);
  LaneHead& head = learner.head;
  const bool logistic = head.loss() == LossType::kLogistic;
  for (std::size_t i = 0; i < scores.size(); ++i) {
    const Example& example = batch.examples[i];
    walk.next();
    const PerLane<float> margins =
        sum_margins(walk.lists().rows, walk.lists().values, walk.count());
    if (logistic) [[likely]] {
      // Nothing is scaled or bounded under this loss, and the rows need not wait for the mixer.
      const auto all = std::bit_cast<FloatQuad>(margins);
      const auto gradients =
          std::bit_cast<PerLane<float>>((sigmoid(all) - example.label) * example.weight);
      walk.look_ahead();
      update_rows(walk, head, gradients);
      const auto losses = std::bit_cast<PerLane<float>>(logistic_loss(all, quad_of(example.label)));
      scores[i].margin = head.mix_and_observe(margins, losses, example.weight);
    } else {
      scores[i] = head.score(margins, example.label);
      const PerLane<float> gradients = head.learn(margins, example);
      walk.look_ahead();
      update_rows(walk, head, gradients);
    }
    walk.renew_entries();
    walk.finish();
  }
  if (logistic) complete_logistic_scores(batch.examples, scores);
}

}  // namespace
}  // namespace freshet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace freshet {

HWY_EXPORT(learn_lanes);

void LaneLearner::learn(const ExampleBatch& batch, std::span<const std::uint64_t> steps,
                        std::span<Score> scores) {
  HWY_DYNAMIC_DISPATCH(learn_lanes)(*this, batch, steps, scores);
}

}  // namespace freshet
#endif
