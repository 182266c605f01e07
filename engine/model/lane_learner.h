#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/model/lane_head.h"
#include "engine/team/linear_exchange.h"

namespace freshet {

// The inner loop of the FTRL that tunes itself.
struct LaneLearner {
  void learn(const ExampleBatch& batch, std::span<const std::uint64_t> steps,
             std::span<Score> scores);
  // One step for the batch of a whole team, on the sum of its gradients.
  void learn_together(LinearExchange& exchange, const ExampleBatch& batch, std::uint64_t step,
                      std::span<Score> scores);

  TableSet& tables;
  LaneHead& head;
  float* bias;  // Its row, or null if there is none to learn.

  // The rows and values of one example, padded to whole vectors.
  std::vector<float*> rows{};
  std::vector<float> values{};
  LaneRow padding = kNewLaneRow;
};

}  // namespace freshet
