#include "engine/pipeline/stream_clock.h"

#include <algorithm>

namespace freshet {

StreamClock::Tick StreamClock::observe(std::int64_t time_ms, std::int64_t machine_ms) {
  if (time_ms <= 0 || time_ms > machine_ms + kMaxAheadMs) {
    ++state_.unusable;
    return time_ms <= 0 ? Tick::kMissing : Tick::kFuture;
  }
  if (state_.now_ms == 0) state_.now_ms = time_ms;

  const std::int64_t ahead = time_ms - state_.now_ms;
  if (ahead > stream_.max_gap_ms) {
    state_.far_earliest_ms =
        state_.far_run == 0 ? time_ms : std::min(time_ms, state_.far_earliest_ms);
    if (++state_.far_run < kTimesBeforeJump) return Tick::kUsable;
    state_.far_run = 0;
    move(state_.far_earliest_ms, stream_.max_gap_ms);
    return Tick::kJumped;
  }

  state_.far_run = 0;
  if (ahead > 0) {
    move(time_ms, ahead);
  } else if (state_.elapsed_ms == 0 && -ahead > stream_.max_gap_ms) {
    state_.now_ms = time_ms;  // The first time was the wild one.
  } else if (ahead < 0) {
    ++state_.late;
  }
  return Tick::kUsable;
}

void StreamClock::move(std::int64_t now_ms, std::int64_t elapsed_ms) {
  state_.now_ms = now_ms;
  state_.elapsed_ms += elapsed_ms;
  state_.step_elapsed_ms += elapsed_ms;
  if (state_.step_elapsed_ms < stream_.step_ms) return;
  state_.step += static_cast<std::uint64_t>(state_.step_elapsed_ms / stream_.step_ms);
  state_.step_elapsed_ms %= stream_.step_ms;
}

}  // namespace freshet
