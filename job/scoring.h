#pragma once

#include <memory>
#include <string>
#include <vector>

#include "engine/pipeline/pipeline.h"
#include "freshet/metrics.h"
#include "freshet/sink.h"
#include "job/live_model.h"

namespace freshet {

// Decodes files from start to end. `idle` is called whenever a pipe has nothing to read.
void decode_files(const Settings& settings, const std::string& patterns,
                  const PipelineOptions& options, const Logger& log,
                  const Pipeline::Consumer& consumer, const std::function<void()>& idle);

struct ScoringOptions {
  std::string patterns;
  Purpose purpose = Purpose::kLearn;  // kLearn reads the labels, to evaluate.
  int threads = 0;
  Logger log;
  std::vector<std::shared_ptr<Sink>> sinks{};
};

// Scores files without learning from them.
Metrics score_files(LiveModel& live, const ScoringOptions& options);

}  // namespace freshet
