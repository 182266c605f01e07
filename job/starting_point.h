#pragma once

#include <memory>

#include "engine/pipeline/progress.h"
#include "freshet/job.h"
#include "job/live_model.h"

namespace freshet {

class ModelDir;

// What a job begins with.
struct StartingPoint {
  enum class Origin {
    kNothing,
    kWarmStart,
    kCheckpoint,         // A full one, under this very config.
    kAlteredCheckpoint,  // Deltas lie on top of it, or the config has changed.
  };

  Origin origin;
  std::shared_ptr<LiveModel> live;
  Progress progress{};
};

// The newest checkpoint in model_dir, or else fine_tune_checkpoint, or else an empty model. The
// options must have a logger. With a team it is collective, and only the first rank has a `dir`.
StartingPoint find_starting_point(Settings settings, const JobOptions& options, ModelDir* dir,
                                  Team* team);

}  // namespace freshet
