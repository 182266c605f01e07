#include "engine/model/lane_learner.h"

#include <cstring>

#include "engine/model/key_scale.h"
#include "engine/table/table_walk.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "engine/model/lane_learner.cpp"
#include <hwy/foreach_target.h>

#include "optim/rounding_inl.h"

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

constexpr std::size_t kExamplesAhead = 4;

// Joins of_key(first), of_key(first + 1) and so on into one vector.
template <class D, class OfKey>
HWY_INLINE hn::Vec<D> side_by_side(D tag, std::size_t first, OfKey of_key) {
  constexpr std::size_t kKeys = hn::MaxLanes(D()) / kLanesAtOnce;
  if constexpr (kKeys == 1) {
    return of_key(first);
  } else {
    const hn::Half<D> half;
    return Combine(tag, side_by_side(half, first + kKeys / 2, of_key),
                   side_by_side(half, first, of_key));
  }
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
HWY_INLINE void update_rows(float* const* rows, const float* values, std::size_t count,
                            const PerLane<float>& gradients, float step_unit, Dither dither,
                            TableWalk& walk) {
  static constexpr PerLane<float> kRates{lane_rate(0), lane_rate(1), lane_rate(2), lane_rate(3)};
  const Keys tag;
  for (std::size_t lane = 0; lane < kLaneCount; lane += kLanesAtOnce) {
    const auto for_all_keys = [&](const PerLane<float>& floats) HWY_ATTR {
      return side_by_side(tag, 0,
                          [&](std::size_t) HWY_ATTR { return hn::LoadU(OneKey(), &floats[lane]); });
    };
    const auto gradient = for_all_keys(gradients);
    const auto rate = for_all_keys(kRates) * hn::Set(tag, -step_unit);
    for (std::size_t at = 0; at < count; at += kKeysAtOnce) {
      const auto load = [&](std::size_t part) HWY_ATTR {
        return side_by_side(tag, at, [&](std::size_t i) HWY_ATTR {
          return hn::LoadU(OneKey(), rows[i] + part + lane);
        });
      };
      auto g = gradient * side_by_side(tag, at, [&](std::size_t i) HWY_ATTR {
                 return hn::Set(OneKey(), values[i]);
               });
      g = hn::IfThenZeroElse(hn::Abs(g) < hn::Set(tag, kMinGradient), g);
      const auto n = load(kLaneAccumulators) + g * g;
      const auto w =
          dither.add(load(kLaneWeights), rate * (g / (hn::Set(tag, kLaneBeta) + hn::Sqrt(n))));
      walk.prefetch_more();

      HWY_ALIGN std::array<float, hn::MaxLanes(Keys())> weights;
      HWY_ALIGN std::array<float, hn::MaxLanes(Keys())> accumulators;
      hn::Store(w, tag, weights.data());
      hn::Store(n, tag, accumulators.data());
#pragma GCC unroll 4
      for (std::size_t i = 0; i < kKeysAtOnce; ++i) {
        float* row = rows[at + i] + lane;
        std::memcpy(row + kLaneAccumulators, &accumulators[i * kLanesAtOnce],
                    kLanesAtOnce * sizeof(float));
#pragma GCC unroll 4
        for (std::size_t j = 0; j < kLanesAtOnce; ++j) {
          store_shared(row[kLaneWeights + j], weights[i * kLanesAtOnce + j]);
        }
      }
    }
  }
}

void learn_lanes(LaneLearner& learner, const ExampleBatch& batch,
                 std::span<const std::uint64_t> steps, std::span<Score> scores) {
  TableWalk walk(learner.tables, batch.features.keys.all(), learner.padding.data());
  LaneHead& head = learner.head;
  float** rows = learner.rows.data();
  float* values = learner.values.data();
  for (std::size_t i = 0; i < scores.size(); ++i) {
    const Example& example = batch.examples[i];
    // Another core wrote them.
    if (i + kExamplesAhead < scores.size()) __builtin_prefetch(&example + kExamplesAhead);
    learner.tables.advance_to(steps[i]);
    std::size_t count = walk.touch_until(example.keys_end, rows, values);
    if (learner.bias != nullptr) {
      rows[count] = learner.bias;
      values[count++] = 1;
    }
    std::fill_n(rows + count, kKeysAtOnce, learner.padding.data());
    std::fill_n(values + count, kKeysAtOnce, 0.0F);

    const PerLane<float> margins = sum_margins(rows, values, count);
    scores[i] = head.score(margins, example.label);
    const PerLane<float> gradients = head.learn(margins, example);
    update_rows(rows, values, count, gradients, head.labels().step_unit(), Dither(head.noise()),
                walk);
    learner.tables.enforce_limits();
  }
}

}  // namespace
}  // namespace freshet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace freshet {

HWY_EXPORT(learn_lanes);

void LaneLearner::learn(const ExampleBatch& batch, std::span<const std::uint64_t> steps,
                        std::span<Score> scores) {
  constexpr std::size_t kBiasAndPadding = 8;
  const std::size_t most =
      std::min(batch.features.keys.size(), kMaxKeysPerExample) + kBiasAndPadding;
  if (rows.size() < most) {
    rows.resize(most);
    values.resize(most);
  }
  HWY_DYNAMIC_DISPATCH(learn_lanes)(*this, batch, steps, scores);
}

}  // namespace freshet
#endif
