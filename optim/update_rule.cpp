#include "optim/update_rule.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "optim/update_rule.cpp"
#include <hwy/foreach_target.h>

#include "optim/ftrl_inl.h"
#include "optim/shared_lanes_inl.h"

HWY_BEFORE_NAMESPACE();
namespace freshet::HWY_NAMESPACE {
namespace {

// Both limits lie far outside any useful range. Beyond the larger, values saturate, so that all
// state stays finite. Below the smaller they become 0, since denormals are slow.
constexpr float kMaxMagnitude = 1e15F;  // Of a gradient, a weight or a velocity.
constexpr float kMinGradient = 1e-15F;
constexpr float kMinState = 1e-30F;

template <class V>
HWY_INLINE V times(float factor, V values) {
  return hn::Set(hn::DFromV<V>(), factor) * values;
}

template <class V>
HWY_INLINE V plus(V values, float term) {
  return values + hn::Set(hn::DFromV<V>(), term);
}

// A NaN becomes 0.
template <class V>
HWY_INLINE V bounded(V values, float least = kMinState, float most = kMaxMagnitude) {
  const hn::DFromV<V> tag;
  return hn::IfThenElseZero(hn::Abs(values) > hn::Set(tag, least),
                            hn::Min(hn::Max(values, hn::Set(tag, -most)), hn::Set(tag, most)));
}

template <class V>
HWY_INLINE V moving_average(float decay, V average, V latest) {
  return bounded(times(decay, average) + times(1 - decay, latest), kMinState,
                 kMaxMagnitude * kMaxMagnitude);
}

// Each rule steps on a vector of weights w with gradients g, and on one vector for each slot.

// n += g^2;  w -= rate g / (sqrt(n) + epsilon)
struct Adagrad {
  static constexpr std::size_t kSlots = 1;
  Optimizer with;
  Dither dither;

  template <class V>
  HWY_INLINE void step(V g, V& w, V& n) const {
    n = n + g * g;
    w = bounded(dither.add(w, times(-with.learning_rate, g) / plus(hn::Sqrt(n), with.epsilon)));
  }
};

// m and v average g and g^2;  w -= weight_decay w + rate m / (sqrt(v) + epsilon)
// The rate includes the correction for bias.
struct Adam {
  static constexpr std::size_t kSlots = 2;
  Optimizer with;

  template <class V>
  HWY_INLINE void step(V g, V& w, V& m, V& v) const {
    m = moving_average(with.beta1, m, g);
    v = moving_average(with.beta2, v, g * g);
    w = bounded(w - times(with.weight_decay, w) -
                times(with.learning_rate, m) / plus(hn::Sqrt(v), with.epsilon));
  }
};

// a = momentum a + g;  w -= weight_decay w + rate a, where Nesterov has g + momentum a for a
struct Momentum {
  static constexpr std::size_t kSlots = 1;
  Optimizer with;

  template <class V>
  HWY_INLINE void step(V g, V& w, V& a) const {
    a = bounded(times(with.momentum, a) + g);
    const V direction = with.nesterov ? g + times(with.momentum, a) : a;
    w = bounded(w - times(with.weight_decay, w) - times(with.learning_rate, direction));
  }
};

// s averages g^2;  a = momentum a + rate g / sqrt(s + epsilon);  w -= a
struct RmsProp {
  static constexpr std::size_t kSlots = 2;
  Optimizer with;

  template <class V>
  HWY_INLINE void step(V g, V& w, V& s, V& a) const {
    s = moving_average(with.decay, s, g * g);
    a = bounded(times(with.momentum, a) +
                times(with.learning_rate, g) / hn::Sqrt(plus(s, with.epsilon)));
    w = bounded(w - a);
  }
};

struct Ftrl {
  static constexpr std::size_t kSlots = 2;
  FtrlParams with;
  Dither dither;

  template <class V>
  HWY_INLINE void step(V g, V& w, V& n, V& z) const {
    FtrlRule<>(with).step(g, w, n, z, dither);
  }
};

// Steps on the weights from `at` on, in vectors of up to kLanes, then in ever narrower ones.
template <std::size_t kLanes, class Rule>
HWY_INLINE void step_from(std::size_t at, const Rule& rule, const UpdateRule::Work& work,
                          float* weights, const float* gradients) {
  const hn::CappedTag<float, kLanes> tag;
  for (; at + hn::Lanes(tag) <= work.part.width; at += hn::Lanes(tag)) {
    float* first_slot = weights + at + work.part.slot_stride;
    const auto g = bounded(times(work.scale, hn::LoadU(tag, gradients + at)), kMinGradient);
    auto w = hn::LoadU(tag, weights + at);
    auto first = hn::LoadU(tag, first_slot);
    if constexpr (Rule::kSlots == 1) {
      rule.step(g, w, first);
    } else {
      float* second_slot = first_slot + work.part.slot_stride;
      auto second = hn::LoadU(tag, second_slot);
      rule.step(g, w, first, second);
      hn::StoreU(second, tag, second_slot);
    }
    hn::StoreU(first, tag, first_slot);
    store_shared_lanes(w, weights + at);
  }
  if constexpr (kLanes > 1) {
    if (at < work.part.width) step_from<kLanes / 2>(at, rule, work, weights, gradients);
  }
}

constexpr std::size_t kWidest = hn::MaxLanes(hn::CappedTag<float, 16>());

// Lone weights fill no vector, so those of many rows are laid side by side first.
template <class Rule>
HWY_INLINE void step_lone_weights(const Rule& rule, const UpdateRule::Work& work) {
  constexpr std::size_t kRun = 64;
  std::array<float, (1 + Rule::kSlots) * kRun> state{};
  std::array<float, kRun> gradients{};
  for (std::size_t first = 0; first < work.rows.size(); first += kRun) {
    const auto rows = work.rows.subspan(first, std::min(kRun, work.rows.size() - first));
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const float* weight = rows[i] + work.part.offset;
      gradients[i] = work.gradients[first + i];
      state[i] = *weight;
      state[kRun + i] = weight[work.part.slot_stride];
      if constexpr (Rule::kSlots == 2) state[2 * kRun + i] = weight[2 * work.part.slot_stride];
    }
    const RowPart whole_vectors{0, hwy::RoundUpTo(rows.size(), kWidest), kRun};
    step_from<kWidest>(0, rule, {{}, whole_vectors, nullptr, work.scale}, state.data(),
                       gradients.data());
    for (std::size_t i = 0; i < rows.size(); ++i) {
      float* weight = rows[i] + work.part.offset;
      std::atomic_ref<float>(*weight).store(state[i], std::memory_order_relaxed);
      weight[work.part.slot_stride] = state[kRun + i];
      if constexpr (Rule::kSlots == 2) weight[2 * work.part.slot_stride] = state[2 * kRun + i];
    }
  }
}

// The arguments are copies, which no store to a row can change, so they stay in registers.
template <class Rule>
HWY_NOINLINE void step_rows(const Rule rule, const UpdateRule::Work work) {
  if (work.part.width == 1 && work.rows.size() > 1) return step_lone_weights(rule, work);
  const float* gradients = work.gradients;
  for (float* row : work.rows) {
    step_from<kWidest>(0, rule, work, row + work.part.offset, gradients);
    gradients += work.part.width;
  }
}

void update(const Optimizer& optimizer, std::uint64_t step, const UpdateRule::Work& work) {
  switch (optimizer.kind) {
    case Optimizer::Kind::kAdagrad:
      return step_rows(Adagrad{optimizer, Dither(step)}, work);
    case Optimizer::Kind::kAdam:
      return step_rows(Adam{optimizer}, work);
    case Optimizer::Kind::kMomentum:
      return step_rows(Momentum{optimizer}, work);
    case Optimizer::Kind::kRmsProp:
      return step_rows(RmsProp{optimizer}, work);
    case Optimizer::Kind::kFtrl:
      // Its state is kept in units of 1 / rate, so there is no step at a rate of 0.
      if (optimizer.learning_rate == 0) return;
      return step_rows(Ftrl{ftrl_params(optimizer, optimizer.learning_rate), Dither(step)}, work);
  }
}

}  // namespace
}  // namespace freshet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace freshet {

HWY_EXPORT(update);

std::vector<std::string> slot_names(const Optimizer& optimizer) {
  const std::string decay = optimizer.weight_decay > 0 ? "W" : "";
  switch (optimizer.kind) {
    case Optimizer::Kind::kAdagrad:
      return {"Adagrad"};
    case Optimizer::Kind::kAdam:
      return {"Adam" + decay, "Adam" + decay + "_1"};
    case Optimizer::Kind::kMomentum:
      return {"Momentum" + decay};
    case Optimizer::Kind::kRmsProp:
      return {"RMSProp", "RMSProp_1"};
    case Optimizer::Kind::kFtrl:
      return {"Ftrl", "Ftrl_1"};
  }
  return {};
}

void initialize_slots(const Optimizer& optimizer, float* row, RowPart part) {
  const float* weights = row + part.offset;
  const auto slot = [&](std::size_t number) {
    return row + part.offset + (number + 1) * part.slot_stride;
  };
  const auto fill = [&](std::initializer_list<float> values) {
    std::size_t number = 0;
    for (const float value : values) std::fill_n(slot(number++), part.width, value);
  };
  switch (optimizer.kind) {
    case Optimizer::Kind::kAdagrad:
      return fill({optimizer.initial_accumulator});
    case Optimizer::Kind::kAdam:
      return fill({0, 0});
    case Optimizer::Kind::kMomentum:
      return fill({0});
    case Optimizer::Kind::kRmsProp:
      return fill({1, 0});
    case Optimizer::Kind::kFtrl:
      fill({optimizer.initial_accumulator, 0});
      if (optimizer.learning_rate == 0) return;
      return ftrl_initial_linears(ftrl_params(optimizer, optimizer.learning_rate),
                                  {weights, part.width}, slot(1));
  }
}

UpdateRule::UpdateRule(const Optimizer& optimizer, std::uint64_t step, float rate)
    : optimizer_(optimizer), step_(step) {
  optimizer_.learning_rate = rate;
  if (optimizer.kind == Optimizer::Kind::kAdam) {
    const auto t = static_cast<double>(step);
    optimizer_.learning_rate = static_cast<float>(
        rate * std::sqrt(1 - std::pow(optimizer.beta2, t)) / (1 - std::pow(optimizer.beta1, t)));
  }
  // Too small to show in any other sum, it keeps a rule from dividing by 0.
  optimizer_.epsilon = std::max(optimizer.epsilon, 1e-30F);
}

void UpdateRule::apply(std::span<float* const> rows, RowPart part, const float* gradients,
                       float scale) const {
  HWY_DYNAMIC_DISPATCH(update)(optimizer_, step_, {rows, part, gradients, scale});
}

}  // namespace freshet
#endif
