#include "engine/pipeline/timekeeper.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/pipeline/tally.h"
#include "engine/support/text.h"
#include "engine/support/unix_time.h"

namespace freshet {
namespace {

using std::chrono::milliseconds;

constexpr std::uint64_t kTimesLoggedInFull = 3;
constexpr std::uint64_t kJumpsLoggedInFull = 10;
constexpr double kMaxUnusableShare = 0.5;
// More than a stray record or two: the input is written this way, and reading only its
// unambiguous dates would distort the clock.
constexpr double kMaxAmbiguousShare = 0.01;
constexpr milliseconds kMinStandstill = std::chrono::minutes(1);

// Spreadsheets number the days of 1982 to 2064 from 30,000 to 60,000.
bool looks_like_day_count(std::int64_t time_ms) {
  return time_ms >= 30'000'000 && time_ms <= 60'000'000;
}

}  // namespace

Timekeeper::Timekeeper(const Settings& settings, Progress& progress, const Logger& log)
    : settings_(settings),
      progress_(progress),
      clock_(settings, progress.clock),
      warnings_(log, kTimesLoggedInFull),
      jumps_(log, kJumpsLoggedInFull) {}

void Timekeeper::assign_steps(const RecordBatch& records, const ExampleBatch& batch,
                              std::span<std::uint64_t> steps) {
  if (!clock_.follows_time()) {
    for (std::uint64_t& step : steps) {
      step = progress_.clock.step;
      clock_.count_example();
    }
    return;
  }

  const std::int64_t machine_ms = unix_time_ms();
  for (std::size_t i = 0; i < steps.size(); ++i) {
    const Example& example = batch.examples[i];
    const std::int64_t before_ms = progress_.clock.now_ms;
    const StreamClock::Tick tick = clock_.observe(example.time.ms, machine_ms);
    steps[i] = progress_.clock.step;

    const bool unusable = tick == StreamClock::Tick::kMissing || tick == StreamClock::Tick::kFuture;
    progress_.recent_unusable_times.add(unusable);
    progress_.recent_ambiguous_times.add(example.time.fault == RecordTime::Fault::kAmbiguous);
    if (unusable) report_unusable(records, batch, example, tick);
    if (before_ms == 0 && looks_like_day_count(example.time.ms)) {
      warnings_.warn([&] {
        return fmt::format(
            "{}: the first time is read as {} s since 1970; if it is a spreadsheet's count of "
            "days, save the column as dates",
            describe_place(records, example.record), example.time.ms / 1000);
      });
    }
    if (tick == StreamClock::Tick::kJumped) {
      jumps_.warn([&] {
        return fmt::format("{}: stream time jumped {} s ahead, which counts as max_gap_secs ({} s)",
                           describe_place(records, example.record),
                           (progress_.clock.now_ms - before_ms) / 1000,
                           static_cast<double>(settings_.stream.max_gap_ms) / 1000);
      });
    }
  }
  if (!steps.empty()) watch_for_standstill();
}

void Timekeeper::end_input() {
  check_ambiguous(true);
  progress_.recent_unusable_times = {};
  progress_.recent_ambiguous_times = {};
}

void Timekeeper::report_unusable(const RecordBatch& records, const ExampleBatch& batch,
                                 const Example& example, StreamClock::Tick tick) {
  const auto describe = [&] {
    std::string problem = "its time is missing or not positive";
    if (tick == StreamClock::Tick::kFuture) {
      problem =
          fmt::format("its time, {} s since 1970, is in the future{}", example.time.ms / 1000,
                      settings_.data.time && settings_.stream.unit_ms != 1
                          ? "; if it is in milliseconds, set stream_config.time_unit: MILLISECONDS"
                          : "");
    } else if (example.time.fault == RecordTime::Fault::kUnreadable) {
      problem = fmt::format("a time such as {} is no number or date", quote(batch.faulty_time));
    } else if (example.time.fault == RecordTime::Fault::kAmbiguous) {
      problem = fmt::format(
          "a date such as {} is ambiguous; set stream_config.date_order to DAY_FIRST or "
          "MONTH_FIRST",
          quote(batch.faulty_time));
    } else if (!settings_.data.time) {
      problem = "it has no timestamp, and stream_config has no time_field";
    }
    return fmt::format("{}: {}", describe_place(records, example.record), problem);
  };
  warnings_.warn([&] { return describe() + " (learned without moving the clock)"; });
  if (example.time.fault == RecordTime::Fault::kAmbiguous) {
    last_ambiguous_ = describe();
    check_ambiguous(false);
  }
  const RecentShare& recent = progress_.recent_unusable_times;
  if (recent.exceeds(kMaxUnusableShare)) {
    throw UnfitInput(fmt::format("{} of the last {} times are unusable; the last was {}",
                                 recent.count, recent.size(), describe()));
  }
}

void Timekeeper::check_ambiguous(bool ended) const {
  if (!last_ambiguous_.empty() &&
      progress_.recent_ambiguous_times.exceeds(kMaxAmbiguousShare, ended)) {
    throw UnfitInput(last_ambiguous_);
  }
}

void Timekeeper::watch_for_standstill() {
  const auto now = std::chrono::steady_clock::now();
  if (progress_.clock.elapsed_ms != last_elapsed_ms_) {
    last_elapsed_ms_ = progress_.clock.elapsed_ms;
    last_moved_ = now;
    health_.clear();
  }
  const auto still = std::chrono::duration_cast<milliseconds>(now - last_moved_);
  if (still > std::max(kMinStandstill, milliseconds(2 * settings_.stream.step_ms))) {
    health_ =
        fmt::format("stream time has stood still for {} s while records flow, so no key expires",
                    still.count() / 1000);
  }
}

}  // namespace freshet
