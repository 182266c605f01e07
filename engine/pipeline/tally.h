#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "engine/features/example_batch.h"
#include "engine/pipeline/log_limiter.h"
#include "engine/pipeline/progress.h"
#include "engine/pipeline/recent_quality.h"
#include "engine/pipeline/rejection_digest.h"
#include "freshet/error.h"
#include "freshet/sink.h"

namespace freshet {

// The input as a whole is not what the config says. The job stops without a further checkpoint.
class UnfitInput : public Error {
 public:
  using Error::Error;
};

// "data.csv:12", or "clicks partition 3 offset 12".
std::string describe_place(const RecordBatch& records, std::size_t record);

// Accounts for every record, in training, evaluation and prediction alike.
class Tally {
 public:
  Tally(const Settings& settings, Progress& progress, const Logger& log,
        std::vector<std::shared_ptr<Sink>> sinks);

  // Counts and logs the rejected records. If there are too many it throws UnfitInput, after it has
  // told the sinks of this batch's, since no scores will follow.
  void count_rejections(const RecordBatch& records, const ExampleBatch& batch);
  // The parts of that, for a caller with earlier batches that the sinks have yet to hear of.
  void judge_rejections(const RecordBatch& records, const ExampleBatch& batch);
  void write_rejections(const RecordBatch& records, const ExampleBatch& batch);
  // Adds the scores to the quality, and tells the sinks.
  void count_scores(const RecordBatch& records, const ExampleBatch& batch,
                    std::span<const Score> scores);
  // The parts of that, for scores that come later than their records.
  void count_quality(const ExampleBatch& batch, std::span<const Score> scores);
  // They have no predictions yet, and last until the next call.
  std::span<Outcome> outcomes_of(const RecordBatch& records, const ExampleBatch& batch);
  void write(std::span<const Outcome> outcomes);
  // Judges an input that was too short to fill the window, and starts afresh for the next.
  void end_input();

  // Sets the figures of this run: the recent quality, and the rejections in detail.
  void report(Metrics& metrics) const;

  void flush();
  [[nodiscard]] const std::vector<std::shared_ptr<Sink>>& sinks() const { return sinks_; }

 private:
  [[noreturn]] void fail() const;

  double max_rejected_share_;
  LossType loss_;
  Progress& progress_;
  RecentQuality recent_quality_;
  RejectionDigest rejections_;
  LogLimiter warnings_;
  std::vector<std::shared_ptr<Sink>> sinks_;
  std::vector<Outcome> outcomes_;
  std::string last_rejection_;
};

}  // namespace freshet
