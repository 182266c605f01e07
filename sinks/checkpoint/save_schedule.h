#pragma once

#include <chrono>
#include <cstdint>

#include "engine/config/settings.h"

namespace freshet {

// Decides when to save, and whether a delta will do.
class SaveSchedule {
 public:
  using Time = std::chrono::steady_clock::time_point;
  // By each of the measures that an interval can have.
  struct Moment {
    Time time;
    std::uint64_t batches;
    std::uint64_t stream_step;
  };

  SaveSchedule(const TrainSettings& train, const Moment& start, std::size_t ranks = 1);

  [[nodiscard]] bool uses_deltas() const;
  // The deltas on the full checkpoint that this run wrote last.
  [[nodiscard]] std::int64_t deltas() const { return deltas_; }

  // `changed` is whether there is anything that no save has.
  [[nodiscard]] bool due(const Moment& now, bool changed) const;
  [[nodiscard]] bool delta_will_do(const Moment& now) const;
  // When a save falls due by time alone; Time::max() if none does.
  [[nodiscard]] Time next_time() const;

  void note_begin(const Moment& now, bool full);
  void note_success(std::uint64_t bytes);
  void note_failure(Time now);

 private:
  // It ends with the first of its measures that are not 0.
  struct Interval {
    double secs;
    std::uint64_t batches;
    std::uint64_t stream_steps;
    Moment start;

    [[nodiscard]] Time end_time() const;
    [[nodiscard]] bool is_over(const Moment& now) const;
  };

  Interval full_;
  Interval delta_;
  std::int64_t max_deltas_;
  Time retry_time_ = Time::max();
  bool saving_full_ = false;
  std::uint64_t base_bytes_ = 0;  // 0: there is no base to build on.
  std::uint64_t delta_bytes_ = 0;
  std::int64_t deltas_ = 0;
};

}  // namespace freshet
