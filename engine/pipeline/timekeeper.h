#pragma once

#include <chrono>
#include <cstdint>
#include <span>
#include <string>

#include "engine/features/example_batch.h"
#include "engine/pipeline/log_limiter.h"
#include "engine/pipeline/progress.h"

namespace freshet {

// Runs the stream clock over examples, and reports times that make no sense.
class Timekeeper {
 public:
  Timekeeper(const Settings& settings, Progress& progress, const Logger& log);

  // Gives each example its step. Throws UnfitInput if too many recent times are unusable.
  void assign_steps(const RecordBatch& records, const ExampleBatch& batch,
                    std::span<std::uint64_t> steps);
  // Judges an input that was too short to fill the window, and starts afresh for the next.
  void end_input();

  // Says so if the clock stands still while records flow.
  [[nodiscard]] const std::string& health() const { return health_; }

 private:
  void report_unusable(const RecordBatch& records, const ExampleBatch& batch,
                       const Example& example, StreamClock::Tick tick);
  void check_ambiguous(bool ended) const;
  void watch_for_standstill();

  const Settings& settings_;
  Progress& progress_;
  StreamClock clock_;
  LogLimiter warnings_;
  LogLimiter jumps_;
  std::string last_ambiguous_;
  std::int64_t last_elapsed_ms_ = -1;
  std::chrono::steady_clock::time_point last_moved_;
  std::string health_;
};

}  // namespace freshet
