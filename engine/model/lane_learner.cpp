#include "engine/model/lane_learner.h"

#include <cstring>

#include "engine/model/key_scale.h"
#include "engine/table/table_walk.h"
#include "engine/team/parcel.h"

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

HWY_INLINE hn::Vec<Keys> for_all_keys(const float* lanes) {
  return side_by_side(Keys(), 0, [&](std::size_t) HWY_ATTR { return hn::LoadU(OneKey(), lanes); });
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
// gradients_at(key, lane) is the vector for the keys and lanes from those on. idle() is called
// while the arithmetic runs.
template <class GradientsAt, class Idle>
HWY_INLINE void update_rows(float* const* rows, std::size_t count, const LaneHead& head,
                            GradientsAt gradients_at, Idle idle) {
  const float step_unit = head.labels().step_unit();
  const Dither dither(head.noise());
  static constexpr PerLane<float> kRates{lane_rate(0), lane_rate(1), lane_rate(2), lane_rate(3)};
  const Keys tag;
  for (std::size_t lane = 0; lane < kLaneCount; lane += kLanesAtOnce) {
    const auto rate = for_all_keys(&kRates[lane]) * hn::Set(tag, -step_unit);
    for (std::size_t at = 0; at < count; at += kKeysAtOnce) {
      const auto load = [&](std::size_t part) HWY_ATTR {
        return side_by_side(tag, at, [&](std::size_t i) HWY_ATTR {
          return hn::LoadU(OneKey(), rows[i] + part + lane);
        });
      };
      auto g = gradients_at(at, lane);
      g = hn::IfThenZeroElse(hn::Abs(g) < hn::Set(tag, kMinGradient), g);
      const auto n = load(kLaneAccumulators) + g * g;
      const auto w =
          dither.add(load(kLaneWeights), rate * (g / (hn::Set(tag, kLaneBeta) + hn::Sqrt(n))));
      idle();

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

void apply_lane_gradients(const LaneHead& head, float* const* rows, const float* gradients,
                          std::size_t count) {
  const auto gradients_at = [&](std::size_t at, std::size_t lane) HWY_ATTR {
    return hn::LoadU(Keys(), gradients + at * kLaneCount + lane);
  };
  update_rows(rows, count, head, gradients_at, [] {});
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
    const auto gradients_at = [&](std::size_t at, std::size_t lane) HWY_ATTR {
      return for_all_keys(&gradients[lane]) *
             side_by_side(Keys(), at,
                          [&](std::size_t key) HWY_ATTR { return hn::Set(OneKey(), values[key]); });
    };
    update_rows(rows, count, head, gradients_at, [&]() HWY_ATTR { walk.prefetch_more(); });
    learner.tables.enforce_limits();
  }
}

}  // namespace
}  // namespace freshet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace freshet {

HWY_EXPORT(apply_lane_gradients);
HWY_EXPORT(learn_lanes);

namespace {

constexpr std::size_t kBiasAndPadding = 8;

// What the head needs of an example.
struct Scored {
  PerLane<float> margins;
  Example example;
};

}  // namespace

void LaneLearner::learn(const ExampleBatch& batch, std::span<const std::uint64_t> steps,
                        std::span<Score> scores) {
  const std::size_t most =
      std::min(batch.features.keys.size(), kMaxKeysPerExample) + kBiasAndPadding;
  if (rows.size() < most) {
    rows.resize(most);
    values.resize(most);
  }
  HWY_DYNAMIC_DISPATCH(learn_lanes)(*this, batch, steps, scores);
}

// Every rank has a head, and runs it over the whole batch.
void LaneLearner::learn_together(LinearExchange& exchange, const ExampleBatch& batch,
                                 std::uint64_t step, std::span<Score> scores) {
  exchange.fetch(batch, step);
  ParcelWriter own;
  for (std::size_t i = 0; i < scores.size(); ++i) {
    PerLane<float> margins{};
    if (bias != nullptr) add_to_margins(bias, 1, margins);
    exchange.for_keys(
        i, [&](const float* row, float value, float*) { add_to_margins(row, value, margins); });
    own.put(Scored{margins, batch.examples[i]});
  }

  values.assign(kBiasAndPadding * kLaneCount, 0);  // The bias's gradients.
  const std::vector<std::string> parts = exchange.team().gather_all(own.bytes());
  for (std::size_t rank = 0; rank < parts.size(); ++rank) {
    const bool is_own = rank == exchange.team().shard().rank;
    ParcelReader part(parts[rank]);
    for (std::size_t i = 0; !part.empty(); ++i) {
      const auto [margins, example] = part.take<Scored>();
      if (is_own) scores[i] = head.score(margins, example.label);
      const PerLane<float> gradients = head.learn(margins, example);
      const auto add = [&](const float* row, float value, float* sums) {
        const float scaled = scaled_value(row, value);
        for (std::size_t lane = 0; lane < kLaneCount; ++lane)
          sums[lane] += gradients[lane] * scaled;
      };
      if (bias != nullptr) add(bias, 1, values.data());
      if (is_own) exchange.for_keys(i, add);
    }
  }

  const LinearExchange::Updates& updates = exchange.push();
  HWY_DYNAMIC_DISPATCH(apply_lane_gradients)
  (head, updates.rows.data(), updates.gradients.data(), updates.count);
  for (std::size_t i = 0; i < updates.count; ++i) {
    if (!is_plain(updates.rows[i], updates.largest[i]))
      scale_and_observe(updates.rows[i], updates.largest[i]);
  }
  if (bias != nullptr) {
    rows.assign(kBiasAndPadding, padding.data());
    rows.front() = bias;
    HWY_DYNAMIC_DISPATCH(apply_lane_gradients)(head, rows.data(), values.data(), 1);
  }
  tables.enforce_limits();
}

}  // namespace freshet
#endif
