#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <string>
#include <vector>

namespace freshet {

struct MetricSettings {
  enum class Kind {
    kAuc,
    kGroupedAuc,
    kMaxF1,
    kMeanAbsoluteError,
    kMeanSquaredError,
    kRootMeanSquaredError
  };
  // What each group weighs in a grouped AUC.
  enum class Reduction { kOne, kExamples, kPositives };

  std::string name;  // In the summary.
  Kind kind = Kind::kAuc;
  std::size_t grouping = 0;  // An index into DataSettings::metric_groups.
  Reduction reduction = Reduction::kOne;
};

struct EvalSettings {
  std::vector<MetricSettings> metrics;
  std::uint64_t max_examples = std::numeric_limits<std::uint64_t>::max();
};

}  // namespace freshet
