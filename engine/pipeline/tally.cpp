#include "engine/pipeline/tally.h"

#include <fmt/format.h>

#include <limits>

namespace freshet {
namespace {

constexpr std::uint64_t kRejectionsLoggedInFull = 20;
constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

std::string_view readable_bytes(const RecordBatch& records, std::size_t record) {
  return records.unreadable(record) ? "" : records.bytes(record);
}

}  // namespace

std::string describe_place(const RecordBatch& records, std::size_t record) {
  const RecordInfo& info = records.info(record);
  const std::string origin = records.origin().empty() ? "record" : records.origin();
  if (info.partition < 0) return fmt::format("{}:{}", origin, info.offset);
  return fmt::format("{} partition {} offset {}", origin, info.partition, info.offset);
}

Tally::Tally(const Settings& settings, Progress& progress, const Logger& log,
             std::vector<std::shared_ptr<Sink>> sinks)
    : max_rejected_share_(settings.data.max_rejected_share),
      loss_(settings.model.loss),
      progress_(progress),
      recent_quality_(progress.quality),
      warnings_(log, kRejectionsLoggedInFull),
      sinks_(std::move(sinks)) {}

void Tally::count_rejections(const RecordBatch& records, const ExampleBatch& batch) {
  try {
    judge_rejections(records, batch);
  } catch (const UnfitInput&) {
    write_rejections(records, batch);
    throw;
  }
}

void Tally::write_rejections(const RecordBatch& records, const ExampleBatch& batch) {
  outcomes_of(records, batch);
  std::erase_if(outcomes_, [](const Outcome& outcome) { return outcome.rejection.empty(); });
  write(outcomes_);
}

void Tally::judge_rejections(const RecordBatch& records, const ExampleBatch& batch) {
  if (batch.rejected.empty())
    return progress_.recent_rejections.add_sound(batch.end_record - batch.first_record);
  auto next = batch.rejected.begin();
  for (std::size_t record = batch.first_record; record < batch.end_record; ++record) {
    const bool rejected = next != batch.rejected.end() && next->record == record;
    progress_.recent_rejections.add(rejected);
    if (!rejected) continue;
    ++progress_.rejected;
    const std::string& cause = next++->cause;
    std::string place = describe_place(records, record);
    last_rejection_ = fmt::format("{}: {}", place, cause);
    rejections_.add(std::move(place), cause, readable_bytes(records, record));
    warnings_.warn([&] { return "rejected " + last_rejection_; });
    if (progress_.recent_rejections.exceeds(max_rejected_share_)) fail();
  }
}

void Tally::count_scores(const RecordBatch& records, const ExampleBatch& batch,
                         std::span<const Score> scores) {
  count_quality(batch, scores);
  progress_.unknown_ids += batch.features.unknown_ids;
  if (sinks_.empty()) return;
  const std::span<Outcome> outcomes = outcomes_of(records, batch);
  for (std::size_t i = 0; i < scores.size(); ++i) {
    outcomes[batch.examples[i].record - batch.first_record].prediction = scores[i].prediction;
  }
  write(outcomes);
}

void Tally::count_quality(const ExampleBatch& batch, std::span<const Score> scores) {
  for (const Score& score : scores) progress_.quality.prefetch(score);
  for (std::size_t i = 0; i < scores.size(); ++i) {
    progress_.quality.add(scores[i], batch.examples[i].label, batch.examples[i].weight);
  }
  recent_quality_.add(batch.examples, scores);
}

void Tally::end_input() {
  if (progress_.recent_rejections.exceeds(max_rejected_share_, true)) fail();
  progress_.recent_rejections = {};
}

void Tally::report(Metrics& metrics) const {
  metrics.recent = recent_quality_.report(loss_);
  rejections_.report(metrics);
}

void Tally::flush() {
  for (const auto& sink : sinks_) sink->flush();
}

std::span<Outcome> Tally::outcomes_of(const RecordBatch& records, const ExampleBatch& batch) {
  outcomes_.clear();
  for (std::size_t record = batch.first_record; record < batch.end_record; ++record) {
    outcomes_.push_back(
        {readable_bytes(records, record), records.origin(), records.info(record), kNaN, kNaN, ""});
  }
  for (const Example& example : batch.examples) {
    outcomes_[example.record - batch.first_record].label = example.label;
  }
  for (const RejectedRecord& rejected : batch.rejected) {
    outcomes_[rejected.record - batch.first_record].rejection = rejected.cause;
  }
  return outcomes_;
}

void Tally::write(std::span<const Outcome> outcomes) {
  if (outcomes.empty()) return;
  for (const auto& sink : sinks_) sink->write(outcomes);
}

void Tally::fail() const {
  const RecentShare& recent = progress_.recent_rejections;
  throw UnfitInput(fmt::format(
      "{} of the last {} records were rejected, more than data_config.max_rejected_share ({}) "
      "allows{}{}",
      recent.count, recent.size(), max_rejected_share_,
      last_rejection_.empty() ? "" : "; the last was ", last_rejection_));
}

}  // namespace freshet
