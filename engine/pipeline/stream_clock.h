#pragma once

#include <cstdint>

#include "engine/config/settings.h"

namespace freshet {

struct ClockState {
  std::uint64_t step = 0;
  // Progress towards the next step. Kept apart so that a new step length never moves the step back.
  std::uint64_t step_examples = 0;
  std::int64_t step_elapsed_ms = 0;

  std::int64_t now_ms = 0;  // 0 before the first usable time.
  std::int64_t elapsed_ms = 0;
  std::uint32_t far_run = 0;  // Usable times in a row that were beyond the largest gap.
  std::int64_t far_earliest_ms = 0;

  std::uint64_t late = 0;
  std::uint64_t unusable = 0;
};

// Turns the stream into steps, by counting examples or by following their times. No wild time and
// no silence moves it by more than the largest gap.
class StreamClock {
 public:
  enum class Tick { kUsable, kMissing, kFuture, kJumped };

  static constexpr std::uint32_t kTimesBeforeJump = 100;
  static constexpr std::int64_t kMaxAheadMs = 3'600'000;  // Of the machine's clock.

  StreamClock(const Settings& settings, ClockState& state)
      : stream_(settings.stream), batch_size_(settings.data.batch_size), state_(state) {}

  [[nodiscard]] bool follows_time() const { return stream_.step_ms != 0; }

  // For a clock that follows time: call it before an example is learned.
  Tick observe(std::int64_t time_ms, std::int64_t machine_ms);

  // For one that does not: call it after.
  void count_example() {
    if (++state_.step_examples < batch_size_) return;
    state_.step_examples = 0;
    ++state_.step;
  }

 private:
  void move(std::int64_t now_ms, std::int64_t elapsed_ms);

  StreamSettings stream_;
  std::uint32_t batch_size_;
  ClockState& state_;
};

}  // namespace freshet
