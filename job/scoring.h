#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/pipeline/evaluator.h"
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
  Purpose purpose = Purpose::kEvaluate;  // Or kPredict.
  int threads = 0;
  Logger log;
  std::vector<std::shared_ptr<Sink>> sinks{};
  std::function<bool()> interrupted = [] { return false; };
};

struct Evaluation {
  Metrics totals;
  NamedMetrics metrics{};  // Those of eval_config.
};

// Opens the source and scores it without learning: to its end, or when evaluating to
// eval_config.num_examples. It commits no position. Returns nothing if it is interrupted.
std::optional<Evaluation> score_source(LiveModel& live, Source& source,
                                       const ScoringOptions& options);

}  // namespace freshet
