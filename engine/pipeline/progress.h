#pragma once

#include <cstdint>
#include <string>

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
  std::uint64_t rejected = 0;
  std::uint64_t unknown_ids = 0;

  RecentShare recent_rejections;
  RecentShare recent_unusable_times;
  RecentShare recent_ambiguous_times;
};

}  // namespace freshet
