#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace freshet {

// A job's figures. Counts and quality cover the model's whole life, across restarts, and score
// each example before it is learned. A figure that does not exist yet is NaN.
struct Metrics {
  static constexpr double kNone = std::numeric_limits<double>::quiet_NaN();

  struct Table {
    std::string name;
    std::uint64_t keys = 0;
    std::uint64_t waiting_keys = 0;
    std::uint64_t evicted_keys = 0;  // In this run.
  };
  struct Rejection {
    std::string place;
    std::string cause;
    std::string record;  // Its start.
  };
  // Quality over the latest examples of this run.
  struct Window {
    std::uint64_t examples = 0;
    double loss = kNone;
    double weighted_loss = kNone;
    double auc = kNone;
    double calibration = kNone;  // The sum of the predictions over that of the labels.
  };

  std::uint64_t examples = 0;
  std::uint64_t rejected = 0;
  std::uint64_t unknown_ids = 0;  // Outside their vocabulary or range, and so given key 0.
  double loss = kNone;
  double weighted_loss = kNone;  // The mean under the sample weights.
  double auc = kNone;
  Window recent;

  // Of the FTRL that tunes itself: the rate of the lane that has done best of late.
  double leading_rate = kNone;
  // Of SDCA's window. The gap is divided by the total example weight. It is estimated from a sample
  // until a finite input is solved, and only then is there an objective.
  double duality_gap = kNone;
  double objective = kNone;

  // While a job runs, expired keys are counted as live until their memory is swept.
  std::uint64_t keys = 0;
  std::uint64_t waiting_keys = 0;
  std::uint64_t evicted_keys = 0;
  std::uint64_t displaced_keys = 0;  // Those of them that max_capacity or memory_limit_mb evicted.
  std::vector<Table> tables;
  std::uint64_t table_bytes = 0;

  std::uint64_t step = 0;
  std::int64_t stream_time_ms = 0;
  std::uint64_t late_times = 0;
  std::uint64_t unusable_times = 0;

  // Of this run alone.
  double examples_per_sec = 0;
  std::uint64_t checkpoints = 0;
  std::optional<std::int64_t> lag;  // Records that wait in the source, if it knows.
  std::map<std::int32_t, std::int64_t> lag_by_partition;
  std::map<std::string, std::uint64_t> rejected_by_cause;
  std::vector<Rejection> latest_rejections;  // The newest first.
  // Since the last durable save; for a follower, since it last heard from the trainer.
  double checkpoint_age_secs = kNone;

  // Empty while all is well. Otherwise what is wrong, though the job goes on.
  std::string health;
  // Whether its predictions are fit to serve.
  bool ready = false;
};

}  // namespace freshet
