#include "job/scoring.h"

#include "job/inputs.h"
#include "job/trainer.h"

namespace freshet {

void decode_files(const Settings& settings, const std::string& patterns,
                  const PipelineOptions& options, const Logger& log,
                  const Pipeline::Consumer& consumer, const std::function<void()>& idle) {
  using namespace std::chrono_literals;
  const auto source = make_file_input(settings.data, patterns, options.decode.purpose);
  Positions none;
  source->open(none, log);
  Pipeline pipeline(*source, settings, options);
  for (auto wait = 0ms;;) {
    const Pipeline::Status status = pipeline.consume(consumer, wait);
    if (status != Pipeline::Status::kConsumed) idle();
    if (status == Pipeline::Status::kFailed) pipeline.rethrow_failure();
    if (status == Pipeline::Status::kEnded) return;
    wait = status == Pipeline::Status::kIdle ? 1s : 0ms;
  }
}

Metrics score_files(LiveModel& live, const ScoringOptions& options) {
  const auto started = std::chrono::steady_clock::now();
  Progress progress;
  Tally tally(live.settings(), progress, options.log, options.sinks);
  const std::unique_ptr<Scorer> scorer = live.model().scorer();
  std::vector<Score> scores;
  decode_files(
      live.settings(), options.patterns,
      {.decode{.purpose = options.purpose, .header = live.header()}, .threads = options.threads},
      options.log,
      [&](const RecordBatch& records, const ExampleBatch& batch) {
        tally.count_rejections(records, batch);
        scores.resize(batch.examples.size());
        scorer->score(batch, scores);
        tally.count_scores(records, batch, scores);
      },
      [&] { tally.flush(); });
  if (options.purpose == Purpose::kLearn) tally.end_input();

  Metrics metrics;
  report_totals(progress, live, metrics);
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - started;
  metrics.examples_per_sec = static_cast<double>(metrics.examples) / elapsed.count();
  return metrics;
}

}  // namespace freshet
