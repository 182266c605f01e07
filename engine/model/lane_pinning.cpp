#include "engine/model/lane_pinning.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/model/ftrl_learner.h"
#include "engine/model/ftrl_model.h"
#include "engine/model/key_scale.h"
#include "engine/model/label_scale.h"
#include "engine/model/lane_model.h"
#include "engine/support/text.h"
#include "freshet/error.h"

namespace freshet {
namespace {

// Plain FTRL scales nothing, so the lane's rate suits it only for values and labels of ordinary
// size. This admits the logarithm of any count.
constexpr float kMaxOrdinary = 32;

[[noreturn]] void refuse(const Settings& settings, const std::string& reason) {
  throw ConfigError(fmt::format(
      "cannot pin the model in {} to rate {}: {}. Remove the optimizer to go on tuning, or train "
      "into a new model_dir",
      settings.model_dir, settings.model.ftrl.rate, reason));
}

[[noreturn]] void refuse_values(const Settings& settings, TableId table, float magnitude) {
  std::vector<std::string> names;
  for (const FeatureSettings& feature : settings.features) {
    if (feature.table == table) names.push_back(quote(feature.name));
  }
  refuse(settings, fmt::format("feature {} has values as large as {:g}, on which plain FTRL "
                               "diverges unless they are bucketed or taken as logarithms",
                               fmt::join(names, " or "), magnitude));
}

struct PinnedLane {
  // The weight stays the same for unscaled values, and so does the size of its next step.
  [[nodiscard]] FtrlRow convert(const float* row) const {
    const double scale = row[kKeyScale];
    const double root_factor = scale * scale * gradient_factor;
    const float weight = row[kLaneWeights + lane] / row[kKeyScale];
    FtrlParams resumed = params;
    resumed.initial_accumulator = bounded_float(
        params.initial_accumulator + row[kLaneAccumulators + lane] * root_factor * root_factor);
    return {weight, resumed.initial_accumulator,
            bounded_float(ftrl_initial_linear(resumed, weight))};
  }

  std::size_t lane;
  FtrlParams params;
  double gradient_factor;
};

PinnedLane choose_lane(const Settings& settings, const Tensors& saved) {
  std::size_t lane = 0;
  while (lane < kLaneCount && lane_rate(lane) != settings.model.ftrl.rate) ++lane;
  if (lane == kLaneCount) {
    refuse(settings, fmt::format("its lanes have the rates {}", fmt::join(kLaneRates, ", ")));
  }
  LabelScale labels(settings.model.loss);
  labels.restore(saved);
  const float unit = labels.step_unit();
  if (std::max(unit, 1 / unit) > kMaxOrdinary) {
    refuse(settings, fmt::format("its rates are in units of the typical label, {:g}, which plain "
                                 "FTRL does not know",
                                 unit));
  }
  return {lane, settings.model.ftrl, labels.gradient_unit() / unit};
}

}  // namespace

Conversion pin_lane(const Settings& settings, const Tensors& saved) {
  const PinnedLane pinned = choose_lane(settings, saved);
  const auto convert_rows = [settings, pinned](TableId table, std::span<const float> rows) {
    std::vector<float> converted;
    for (std::size_t at = 0; at < rows.size(); at += kNewLaneRow.size()) {
      const float magnitude = rows[at + kKeyScale] * kMaxScaledValue;
      if (magnitude > kMaxOrdinary) refuse_values(settings, table, magnitude);
      const FtrlRow row = pinned.convert(&rows[at]);
      converted.insert(converted.end(), row.begin(), row.end());
    }
    return converted;
  };
  return {kNewLaneRow.size(), convert_rows, ftrl_tensors(pinned.convert(lane_bias(saved).data()))};
}

}  // namespace freshet
