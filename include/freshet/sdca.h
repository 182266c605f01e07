#pragma once

// Stochastic dual coordinate ascent for a linear model, as in TensorFlow's Sdca ops. It minimises
//
//   P(w) = sum_i weight_i loss(w . x_i, label_i) + l1 |w|_1 + l2 |w|^2 / 2
//
// The caller keeps each example's state and the unshrunk weights v, which start at zero and must
// stay in step. The model w is a copy of v after sdca_shrink_l1().
//
// Calls change none of their inputs, may run side by side, and give the same bits at any number of
// threads. They throw ConfigError, naming the cause, for inputs that are misshapen or not finite.

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "freshet/error.h"
#include "freshet/export.h"

namespace freshet {

// Labels are 0 or 1 for the logistic loss and the hinges, and not negative for Poisson's.
enum class SdcaLoss { kLogistic, kSquared, kHinge, kSmoothHinge, kPoisson };

struct SdcaOptions {
  SdcaLoss loss = SdcaLoss::kLogistic;
  double l1 = 0;
  double l2 = 1;
  // For sdca_optimize(): how many calls may start from one v, on different examples, and all have
  // their changes added. sdca_solve() divides the examples that many ways itself.
  int num_loss_partitions = 1;
  int num_inner_iterations = 1;  // As in TensorFlow, it must be positive and does nothing.
  bool adaptive = false;         // Draws examples by how far their duals are from the best.
  // Decides the order of visits; give each call on the same examples a new one. None: input order.
  std::optional<std::uint64_t> seed = 0;
  int threads = 0;  // 0 is one for each core.
};

// Features with an id space of their own, as a list of entries.
struct SdcaSparseGroup {
  std::span<const std::int64_t> example_indices;  // Ascending.
  std::span<const std::int64_t> feature_ids;      // None twice in one example.
  std::span<const float> feature_values{};        // Empty: all are 1.
  std::span<const std::int64_t> weight_ids;       // Every id in use, and any others, in any order.
  std::span<const float> weights;                 // v, for each of weight_ids.
};

struct SdcaDenseGroup {
  std::span<const float> features;  // A row for each example, as wide as `weights`.
  std::span<const float> weights;   // v.
};

// Only the dual is read. The losses are under the example's weight, and from before the call.
struct SdcaState {
  float dual = 0;
  float primal_loss = 0;
  float dual_loss = 0;
  float example_weight = 0;
};

struct SdcaInputs {
  std::vector<SdcaSparseGroup> sparse{};
  std::vector<SdcaDenseGroup> dense{};
  std::span<const float> labels;
  std::span<const float> example_weights;
  std::span<const SdcaState> states;
};

// The new states, and what to add to each group's v.
struct SdcaUpdate {
  std::vector<SdcaState> states;
  std::vector<std::vector<float>> sparse_deltas;
  std::vector<std::vector<float>> dense_deltas;
};

struct SdcaSolution {
  SdcaUpdate update;       // Its losses are those at the solution.
  double objective = 0;    // P(w).
  double duality_gap = 0;  // Over the total example weight.
  int passes = 0;
};

// One pass: SdcaOptimizerV2. An example that an adaptive pass leaves out keeps its state.
FRESHET_API SdcaUpdate sdca_optimize(const SdcaOptions& options, const SdcaInputs& inputs);

// Makes passes until the gap is within the target, or there have been `max_passes`.
FRESHET_API SdcaSolution sdca_solve(const SdcaOptions& options, const SdcaInputs& inputs,
                                    double target_gap, int max_passes = 10'000);

// Turns v into w: SdcaShrinkL1. Apply it to a copy, once.
FRESHET_API void sdca_shrink_l1(double l1, double l2, std::span<float> weights);

// A key for an example's id: SdcaFprint. Its first word is never 0 or 1.
FRESHET_API std::array<std::int64_t, 2> sdca_fprint(std::string_view id);

}  // namespace freshet
