#include "engine/team/lockstep.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "engine/support/unix_time.h"

namespace freshet {
namespace {

using namespace std::chrono_literals;

// A linear model still learns each example in turn, so this changes only its speed.
constexpr std::size_t kLinearBatch = 512;
constexpr auto kLinearBatchWait = 100ms;
constexpr auto kRoundWait = 100ms;
// A rank with a backlog is waited for, unless none of it has come for this long.
constexpr auto kPatience = 1s;

// What each rank says in a round. All hear the largest.
enum Word { kStops, kHasMore, kWantsTime, kWantsBatch, kMinusLatestTime, kWords };

}  // namespace

std::size_t team_batch_size(const Settings& settings, std::size_t ranks) {
  if (settings.model.is_linear()) return std::max(kLinearBatch, ranks);
  if (settings.data.batch_size < ranks) {
    throw ConfigError(
        fmt::format("batch_size ({}) is shared among the ranks, so it must be at least {}",
                    settings.data.batch_size, ranks));
  }
  return settings.data.batch_size;
}

Lockstep::Lockstep(const Parts& parts)
    : parts_(parts), max_batch_wait_(parts.settings.data.max_batch_wait_secs) {
  if (parts.settings.model.is_linear()) max_batch_wait_ = kLinearBatchWait;
}

Pipeline::Status Lockstep::round(bool hurried, const std::function<bool()>& stops) {
  fill(hurried);
  const bool ready = whole_ || input_ended_;
  const auto times = time_range();
  std::array<std::int64_t, kWords> words{};
  const auto say = [&](Word word, bool so) { words[word] = so ? 1 : 0; };
  say(kStops, stops());
  say(kHasMore, !input_ended_ || began_);
  say(kWantsTime, !ready && (parts_.finite || (began_ && has_backlog())));
  say(kWantsBatch, began_ && (ready || overdue()));
  words[kMinusLatestTime] =
      ready && times ? -times->second : -std::numeric_limits<std::int64_t>::max();
  parts_.team.max(words);

  if (words[kStops] != 0 || words[kHasMore] == 0) return Pipeline::Status::kEnded;
  was_idle_ = words[kWantsTime] != 0 || words[kWantsBatch] == 0;
  if (was_idle_) return Pipeline::Status::kIdle;
  // A rank whose partitions are over a step ahead of another's backlog lets that catch up.
  learn(!times || times->first - parts_.settings.stream.step_ms <= -words[kMinusLatestTime]);
  return Pipeline::Status::kConsumed;
}

void Lockstep::fill(bool hurried) {
  const Pipeline::Consumer consumer = std::bind_front(&Lockstep::take, this);
  const Clock::time_point deadline = Clock::now() + kRoundWait;
  while (!whole_ && !input_ended_) {
    const bool waits = parts_.finite || has_backlog() || (was_idle_ && !hurried);
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
    const Pipeline::Status status =
        parts_.pipeline.consume(consumer, waits ? std::max(left, 0ms) : 0ms);
    if (status == Pipeline::Status::kFailed) parts_.pipeline.rethrow_failure();
    if (status == Pipeline::Status::kIdle) return;
    input_ended_ = status == Pipeline::Status::kEnded;
  }
}

void Lockstep::take(const RecordBatch& records, const ExampleBatch& batch) {
  last_taken_ = Clock::now();
  if (!began_) began_ = last_taken_;
  own_.append(batch, 0, batch.examples.size());
  parts_.ledger.note(records, batch);
  whole_ = batch.end_record == records.size() && !records.advances().empty() &&
           records.advances().back().first == kEndOfBlock;
}

bool Lockstep::has_backlog() const {
  return parts_.source.lag().value_or(0) > 0 && Clock::now() - last_taken_ < kPatience;
}

bool Lockstep::overdue() const {
  return max_batch_wait_.count() > 0 && Clock::now() - *began_ >= max_batch_wait_;
}

// The earliest and the latest time of this rank's examples, where ranks can drift apart in time.
std::optional<std::pair<std::int64_t, std::int64_t>> Lockstep::time_range() const {
  if (!parts_.settings.kafka || parts_.settings.stream.step_ms == 0 || own_.examples.empty())
    return std::nullopt;
  const auto [earliest, latest] =
      std::ranges::minmax(own_.examples, {}, [](const Example& one) { return one.time.ms; });
  // An unusable time holds no rank back.
  if (earliest.time.ms <= 0 || latest.time.ms > unix_time_ms() + StreamClock::kMaxAheadMs)
    return std::nullopt;
  return std::pair(earliest.time.ms, latest.time.ms);
}

void Lockstep::learn(bool takes_part) {
  const ExampleBatch none;
  const ExampleBatch& batch = takes_part ? own_ : none;
  const std::span<const std::uint64_t> steps = parts_.ledger.open_batch(takes_part);
  scores_.resize(batch.examples.size());
  if (!steps.empty()) parts_.model.learn(batch, steps, scores_);
  parts_.ledger.close_batch(scores_);
  keys_learned_ = batch.features.keys.size();
  if (!takes_part) return;
  own_.reset(0);
  began_.reset();
  whole_ = false;
}

}  // namespace freshet
