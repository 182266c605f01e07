#pragma once

#include <functional>
#include <span>
#include <vector>

#include "engine/features/plan.h"
#include "engine/model/example_rows.h"
#include "engine/network/dense_variables.h"

namespace freshet {

// Trains a linear model on one example after another, as its network would at a batch size of 1,
// but straight on the rows.
struct LinearSteps {
  // Gives the optimizers' rules for one more step.
  using NextRules = std::function<std::span<const UpdateRule>()>;

  // Not if tables are frozen or penalised, or gradients clipped.
  static bool suit(const Settings& settings);

  void learn(const ExampleBatch& batch, std::span<const std::uint64_t> steps,
             std::span<Score> scores);

  const Settings& settings;
  TableSet& tables;
  DenseVariables& dense;  // The bias, if there is one.
  NextRules next_rules;

  ExampleBatch by_table{};  // The batch, with keys as the other linear models get them.
  RepeatMerger merger{};
  ExampleRowsMemory memory{};
  LoneRow<3> no_row{};
};

}  // namespace freshet
