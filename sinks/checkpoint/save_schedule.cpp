#include "sinks/checkpoint/save_schedule.h"

#include <algorithm>

namespace freshet {
namespace {

constexpr std::chrono::seconds kRetryDelay{5};
constexpr std::int64_t kMaxDeltas = 100;
// A reader holds each shard of each delta open.
constexpr std::int64_t kMaxDeltaShards = 500;

bool passes_multiple(std::uint64_t before, std::uint64_t now, std::uint64_t every) {
  return every > 0 && now / every > before / every;
}

}  // namespace

SaveSchedule::Time SaveSchedule::Interval::end_time() const {
  if (secs == 0) return Time::max();
  return start.time + std::chrono::ceil<Time::duration>(std::chrono::duration<double>(secs));
}

bool SaveSchedule::Interval::is_over(const Moment& now) const {
  return now.time >= end_time() || passes_multiple(start.batches, now.batches, batches) ||
         passes_multiple(start.stream_step, now.stream_step, stream_steps);
}

SaveSchedule::SaveSchedule(const TrainSettings& train, const Moment& start, std::size_t ranks)
    : full_{train.save_secs, train.save_steps, train.save_stream_steps, start},
      delta_{train.delta_secs, train.delta_steps, 0, start},
      max_deltas_(std::min(kMaxDeltas, kMaxDeltaShards / static_cast<std::int64_t>(ranks))) {}

bool SaveSchedule::uses_deltas() const { return delta_.secs > 0 || delta_.batches > 0; }

bool SaveSchedule::due(const Moment& now, bool changed) const {
  if (full_.is_over(now)) return changed || deltas_ > 0;
  return changed && (delta_.is_over(now) || now.time >= retry_time_);
}

bool SaveSchedule::delta_will_do(const Moment& now) const {
  return uses_deltas() && !full_.is_over(now) && delta_bytes_ < base_bytes_ &&
         deltas_ < max_deltas_;
}

SaveSchedule::Time SaveSchedule::next_time() const {
  return std::min({full_.end_time(), delta_.end_time(), retry_time_});
}

void SaveSchedule::note_begin(const Moment& now, bool full) {
  saving_full_ = full;
  if (full) full_.start = now;
  delta_.start = now;
  retry_time_ = Time::max();
}

void SaveSchedule::note_success(std::uint64_t bytes) {
  if (saving_full_) base_bytes_ = bytes;
  delta_bytes_ = saving_full_ ? 0 : delta_bytes_ + bytes;
  deltas_ = saving_full_ ? 0 : deltas_ + 1;
}

// The tables have forgotten which rows the failed save took, so no delta can follow it.
void SaveSchedule::note_failure(Time now) {
  base_bytes_ = 0;
  deltas_ = 0;
  retry_time_ = now + kRetryDelay;
}

}  // namespace freshet
