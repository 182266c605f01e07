#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "engine/features/example_batch.h"
#include "engine/pipeline/quality.h"
#include "engine/pipeline/recent_share.h"
#include "engine/pipeline/stream_clock.h"
#include "freshet/source.h"

namespace freshet {

// All that a job must remember besides its model.
struct Progress {
  Positions positions;
  std::string header;  // The last header line read.
  ClockState clock;
  Quality quality;
  ExampleBatch held;                       // Examples that wait for their batch to fill.
  std::vector<std::string> held_features;  // The names of the features that its keys number.
  std::uint64_t rejected = 0;
  std::uint64_t unknown_ids = 0;

  RecentShare recent_rejections;
  RecentShare recent_unusable_times;
  RecentShare recent_ambiguous_times;

  [[nodiscard]] std::uint64_t examples() const { return quality.examples + held.examples.size(); }
};

}  // namespace freshet
