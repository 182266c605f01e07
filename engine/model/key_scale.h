#pragma once

// A key's values are divided by its scale, which keeps them within kMaxScaledValue. Its peak is the
// scale that its largest recent value asked for. Both are at least 1.
//
// The scale rises only to where the peak already is, so it takes two large values to move it, and
// a lone outlier is just clipped. Weights apply to scaled values, so they need no change when the
// scale moves, and a reader may see either one first.

#include <algorithm>
#include <cmath>
#include <cstring>

#include "engine/model/lanes.h"
#include "engine/table/entry.h"

namespace freshet {

inline constexpr float kMaxScaledValue = 4;

// Any thread may call it.
inline float scaled_value(const float* row, float value) {
  return std::clamp(value / load_shared(row[kKeyScale]), -kMaxScaledValue, kMaxScaledValue);
}

// Whether scale_and_observe() would change neither the value nor the row, as for any id.
inline bool is_plain(const float* row, float value) {
  return std::abs(value) <= kMaxScaledValue &&
         std::memcmp(row + kKeyScale, &kNewLaneRow[kKeyScale], 2 * sizeof(float)) == 0;
}

// Returns scaled_value(), and then lets the value move the scale.
inline float scale_and_observe(float* row, float value) {
  constexpr float kMaxRatio = 2;        // Between the scale and the peak, either way.
  constexpr float kPeakDecay = 0.999F;  // With each value.
  const float scale = row[kKeyScale];
  const float peak = row[kKeyPeak];
  const float scaled = scaled_value(row, value);
  const float wanted = std::abs(value) / kMaxScaledValue;
  const float raised = std::max(scale, std::min(wanted, peak));
  const float new_peak = std::max({1.0F, peak * kPeakDecay, std::min(wanted, kMaxRatio * raised)});
  row[kKeyPeak] = new_peak;
  store_shared(row[kKeyScale], raised >= kMaxRatio * new_peak ? new_peak : raised);
  return scaled;
}

}  // namespace freshet
