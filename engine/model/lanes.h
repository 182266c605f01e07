#pragma once

// What the parts of the FTRL that tunes itself agree on. docs/linear.md has the method.

#include <array>
#include <cstddef>

namespace freshet {

// A lane is a whole linear model with a learning rate of its own.
inline constexpr std::size_t kLaneCount = 4;

template <class T>
using PerLane = std::array<T, kLaneCount>;

inline constexpr PerLane<double> kLaneRates{0.05, 0.2, 0.8, 3.2};
inline constexpr float kLaneBeta = 0.25F;

constexpr float lane_rate(std::size_t lane) { return static_cast<float>(kLaneRates[lane]); }

// Where the parts of a row begin. The first two have a float for each lane; key_scale.h explains
// the others.
inline constexpr std::size_t kLaneWeights = 0;
inline constexpr std::size_t kLaneAccumulators = kLaneCount;
inline constexpr std::size_t kKeyScale = 2 * kLaneCount;
inline constexpr std::size_t kKeyPeak = kKeyScale + 1;

using LaneRow = std::array<float, kKeyPeak + 1>;

inline constexpr LaneRow kNewLaneRow{0, 0, 0, 0, 0, 0, 0, 0, 1, 1};

}  // namespace freshet
