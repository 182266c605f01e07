#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "engine/config/settings.h"
#include "engine/features/example_batch.h"
#include "engine/pipeline/quality.h"

namespace freshet {

// In the order of the config. A metric that the examples do not define is NaN.
using NamedMetrics = std::vector<std::pair<std::string, double>>;

// Computes the metrics of eval_config. None uses the sample weights, and only a label of 1 is a
// positive. Memory is constant, but for 16 bytes an example for each column that metrics group by.
class Evaluator {
 public:
  // The settings must outlive it.
  explicit Evaluator(const Settings& settings);

  // The batch was decoded for Purpose::kEvaluate.
  void add(const ExampleBatch& batch, std::span<const Score> scores);
  [[nodiscard]] NamedMetrics report();

 private:
  struct Member {
    std::uint64_t group;
    float margin;
    bool positive;
  };

  [[nodiscard]] double value_of(const MetricSettings& metric) const;
  [[nodiscard]] double grouped_auc(const MetricSettings& metric) const;

  const Settings& settings_;
  Quality ranking_;
  double absolute_errors_ = 0;
  double squared_errors_ = 0;
  std::vector<std::vector<Member>> groupings_;
};

}  // namespace freshet
