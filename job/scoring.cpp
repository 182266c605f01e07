#include "job/scoring.h"

#include "engine/pipeline/tally.h"
#include "job/inputs.h"
#include "job/totals.h"

namespace freshet {
namespace {

// Returns false if it was interrupted.
bool decode_source(const Settings& settings, Source& source, const PipelineOptions& options,
                   const Logger& log, const Pipeline::Consumer& consumer,
                   const std::function<void()>& idle, const std::function<bool()>& interrupted) {
  using namespace std::chrono_literals;
  Positions none;
  source.open(none, log);
  Pipeline pipeline(source, settings, options);
  for (auto wait = 0ms; !interrupted();) {
    const Pipeline::Status status = pipeline.consume(consumer, wait);
    if (status != Pipeline::Status::kConsumed) idle();
    if (status == Pipeline::Status::kFailed) pipeline.rethrow_failure();
    if (status == Pipeline::Status::kEnded) return true;
    wait = status == Pipeline::Status::kIdle ? 1s : 0ms;
  }
  return false;
}

}  // namespace

void decode_files(const Settings& settings, const std::string& patterns,
                  const PipelineOptions& options, const Logger& log,
                  const Pipeline::Consumer& consumer, const std::function<void()>& idle) {
  const auto source = make_file_input(settings.data, patterns, options.decode.purpose);
  decode_source(settings, *source, options, log, consumer, idle, [] { return false; });
}

std::optional<Evaluation> score_source(LiveModel& live, Source& source,
                                       const ScoringOptions& options) {
  const auto started = std::chrono::steady_clock::now();
  const Settings& settings = live.settings();
  const bool evaluates = options.purpose == Purpose::kEvaluate;
  PipelineOptions reading{.decode{.purpose = options.purpose, .header = live.header()},
                          .threads = options.threads,
                          .model = &live.model()};
  if (evaluates) reading.max_examples = settings.eval.max_examples;

  Progress progress;
  Tally tally(settings, progress, options.log, options.sinks);
  Evaluator evaluator(settings);
  const auto score = [&](const RecordBatch& records, const ExampleBatch& batch) {
    tally.count_rejections(records, batch);
    tally.count_scores(records, batch, batch.scores);
    if (evaluates) evaluator.add(batch, batch.scores);
  };
  const auto idle = [&] { tally.flush(); };
  if (!decode_source(settings, source, reading, options.log, score, idle, options.interrupted)) {
    return std::nullopt;
  }
  if (evaluates) tally.end_input();

  Evaluation result{{}, evaluator.report()};
  report_totals(progress, live, result.totals);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - started;
  result.totals.examples_per_sec = static_cast<double>(result.totals.examples) / elapsed.count();
  return result;
}

}  // namespace freshet
