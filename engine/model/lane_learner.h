#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/model/example_rows.h"
#include "engine/model/lane_head.h"

namespace freshet {

// The inner loop of the FTRL that tunes itself.
struct LaneLearner {
  void learn(const ExampleBatch& batch, std::span<const std::uint64_t> steps,
             std::span<Score> scores);

  TableSet& tables;
  LaneHead& head;
  float* bias;  // Its row, or null if there is none to learn.

  ExampleRowsMemory memory{};
  LoneRow<kNewLaneRow.size()> padding{kNewLaneRow};
};

}  // namespace freshet
