#include "job/trainer.h"

#include <fmt/format.h>

#include <limits>

#include "engine/team/lockstep.h"
#include "job/outputs.h"
#include "job/team_job.h"
#include "job/totals.h"

namespace freshet {
namespace {

using namespace std::chrono_literals;

constexpr auto kIdleWait = 1000ms;
constexpr auto kPublishInterval = 50ms;
// A trainer that outruns its source is idle after every batch, yet the source needs the processor.
constexpr auto kIdlePublishInterval = 20ms;
constexpr std::size_t kAll = std::numeric_limits<std::size_t>::max();

// Sweeping this many entries for each new key keeps expired ones under an eighth of the memory.
constexpr std::size_t kSweptPerNewKey = 8;
constexpr std::size_t kKeysPerSweptEntry = 16;
constexpr std::size_t kSweptWhenIdle = std::size_t{1} << 18;

// How many more examples num_steps allows.
std::uint64_t examples_left(const Settings& settings, const Progress& progress) {
  std::uint64_t target = 0;
  if (settings.train.num_steps == 0 ||
      __builtin_mul_overflow(settings.train.num_steps, settings.data.batch_size, &target)) {
    return kAll;
  }
  return target - std::min(target, progress.examples());
}

PipelineOptions pipeline_options(const Trainer::Parts& parts) {
  PipelineOptions options{.decode{.header = parts.live.header()}, .threads = parts.options.threads};
  if (parts.team == nullptr)
    options.max_examples = examples_left(parts.live.settings(), parts.progress);
  return options;
}

// An input that has an end never cuts a batch short before it, so that it gives the same bits.
bool is_finite(const Trainer::Parts& parts) {
  const Settings& settings = parts.live.settings();
  const bool files =
      !parts.options.source && !settings.input_path.empty() && settings.input_path != "-";
  return files || (settings.kafka && parts.options.until_end);
}

}  // namespace

Trainer::Trainer(const Parts& parts)
    : live_(parts.live),
      model_(live_.model()),
      progress_(parts.progress),
      log_(parts.options.log),
      board_(parts.board),
      team_(parts.team),
      finite_(is_finite(parts)),
      tally_(live_.settings(), progress_, log_, parts.options.sinks),
      timekeeper_(live_.settings(), progress_, log_),
      pipeline_(parts.source, live_.settings(), pipeline_options(parts)),
      checkpoints_(
          parts.dir, live_.settings(), model_, progress_, [this] { pipeline_.wake(); },
          make_delta_output(live_.settings(), log_), team_),
      source_(parts.source),
      max_batch_wait_(finite_ ? 0 : live_.settings().data.max_batch_wait_secs),
      examples_at_start_(progress_.examples()) {
  if (model_.batch_size() > 0) minibatcher_.emplace(live_.settings(), model_, progress_, tally_);
  const std::scoped_lock lock(board_.mutex);
  board_.pipeline = &pipeline_;
  unsaved_ = board_.records_saved < 0;
  if (board_.stop_requested && !parts.source_drains) pipeline_.stop_reading();
}

Trainer::~Trainer() {
  const std::scoped_lock lock(board_.mutex);
  board_.pipeline = nullptr;
}

void Trainer::run() {
  try {
    bool failed = false;
    pipeline_.in_arena([&] {
      if (team_ != nullptr) return learn_in_lockstep();
      failed = learn_until_end() == Pipeline::Status::kFailed;
    });
    const bool stopped = agreed(stop_requested());
    if (!failed && !stopped) {
      unsaved_ = unsaved_ || progress_.recent_rejections.events > 0;
      tally_.end_input();
      timekeeper_.end_input();
      if (shard_of(team_).leads() && progress_.examples() == 0)
        log_(LogLevel::kWarning, "the input had no example");
      pipeline_.in_arena([&] { settle(); });
    }
    report_waiting();
    // What was learned before the input failed is sound, and may not come again.
    if (!failed || learned_) save_now();
    if (failed) pipeline_.rethrow_failure();
  } catch (...) {
    if (team_ == nullptr) publish();
    report_waiting();
    tally_.flush();
    throw;
  }
  model_.tables().sweep(kAll);
  tally_.flush();
  publish();
}

bool Trainer::stop_requested() {
  const std::scoped_lock lock(board_.mutex);
  return board_.stop_requested;
}

Pipeline::Status Trainer::learn_until_end() {
  const Pipeline::Consumer consumer = std::bind_front(&Trainer::learn, this);
  TableSet& tables = model_.tables();
  while (true) {
    const bool saving = tend_checkpoints(take_saving_share());
    Pipeline::Status status = pipeline_.consume(consumer, 0ms);
    if (status == Pipeline::Status::kIdle && !saving) {
      tally_.flush();
      flush_overdue_batch();
      if (unpublished_ && Clock::now() - published_ >= kIdlePublishInterval) publish();
      const Clock::time_point idle_since = Clock::now();
      status = pipeline_.consume(consumer, idle_wait());
      if (status == Pipeline::Status::kIdle && Clock::now() - idle_since >= kIdleWait) {
        if (max_batch_wait_.count() == 0) report_waiting();
        tables.sweep(kSweptWhenIdle);
        unpublished_ = true;
      }
    }
    if (status == Pipeline::Status::kEnded || status == Pipeline::Status::kFailed) return status;
    if (unpublished_ && Clock::now() - published_ >= kPublishInterval) publish();
  }
}

void Trainer::learn_in_lockstep() {
  const Settings& settings = live_.settings();
  TableSet& tables = model_.tables();
  Ledger ledger(*team_, progress_, tally_, timekeeper_, /*same_input=*/!settings.kafka);
  Lockstep lockstep({settings, *team_, model_, pipeline_, source_, ledger, finite_});
  if (agreed(!progress_.held.examples.empty())) {
    minibatcher_->learn_held();
    unsaved_ = true;
  }
  const std::function<bool()> stops = [&] {
    return stop_requested() || (team_->shard().leads() && examples_left(settings, progress_) == 0);
  };
  while (true) {
    const bool saving = tend_checkpoints(take_saving_share());
    const std::uint64_t keys_before = tables.keys_added();
    const Pipeline::Status status = lockstep.round(saving, stops);
    if (status == Pipeline::Status::kEnded) return;
    if (status == Pipeline::Status::kConsumed) {
      sweep_after(lockstep.keys_learned(), keys_before);
      ++records_;
      learned_ = unsaved_ = true;
    } else {
      tally_.flush();
      tables.sweep(kSweptWhenIdle / 10);
    }
    if (agreed(Clock::now() - published_ >= 4 * kPublishInterval)) publish();
  }
}

void Trainer::sweep_after(std::size_t keys, std::uint64_t keys_added_before) {
  TableSet& tables = model_.tables();
  tables.advance_to(progress_.clock.step);
  tables.sweep(keys / kKeysPerSweptEntry +
               (tables.keys_added() - keys_added_before) * kSweptPerNewKey);
  keys_in_batch_ += keys;
}

void Trainer::learn(const RecordBatch& records, const ExampleBatch& batch) {
  const std::uint64_t keys_before = model_.tables().keys_added();
  steps_.resize(batch.examples.size());
  scores_.resize(batch.examples.size());
  if (!records.header().empty() && records.header() != progress_.header) {
    progress_.header = records.header();
    live_.note_header(progress_.header);
  }

  unpublished_ = true;
  try {
    tally_.judge_rejections(records, batch);
    timekeeper_.assign_steps(records, batch, steps_);
  } catch (const UnfitInput&) {
    report_waiting();
    tally_.write_rejections(records, batch);
    throw;
  }
  if (minibatcher_) {
    minibatcher_->add(records, batch, steps_);
  } else {
    model_.learn(batch, steps_, scores_);
    tally_.count_scores(records, batch, scores_);
  }
  sweep_after(batch.features.keys.size(), keys_before);
  if (batch.end_record < records.size()) return;
  for (const auto& [stream, position] : records.advances()) progress_.positions[stream] = position;
  records_ += static_cast<std::int64_t>(records.size());
  learned_ = unsaved_ = true;
}

std::chrono::milliseconds Trainer::idle_wait() const {
  const std::chrono::milliseconds longest = unpublished_ ? kIdlePublishInterval : kIdleWait;
  if (progress_.held.examples.empty() || max_batch_wait_.count() == 0) return longest;
  return std::min(std::chrono::ceil<std::chrono::milliseconds>(max_batch_wait_ / 2), longest);
}

// While the source has a backlog the batch is about to fill, unless the source is stuck.
void Trainer::flush_overdue_batch() {
  constexpr int kPatience = 10;
  const auto waited = minibatcher_ ? minibatcher_->time_waited() : std::nullopt;
  if (!waited || max_batch_wait_.count() == 0 || *waited < max_batch_wait_) return;
  if (source_.lag().value_or(0) > 0 && *waited < kPatience * max_batch_wait_) return;
  minibatcher_->flush();
  tally_.flush();
  learned_ = unsaved_ = unpublished_ = true;
}

void Trainer::report_waiting() {
  if (minibatcher_) minibatcher_->report_waiting();
}

void Trainer::settle() {
  if (minibatcher_ && minibatcher_->flush()) unsaved_ = true;
  while (!agreed(stop_requested()) && model_.settle()) {
    unsaved_ = true;
    tend_checkpoints(kAll);
    publish();
  }
}

// How many entries a save may copy for the keys just learned. Training keeps over half its rate.
std::size_t Trainer::take_saving_share() { return std::exchange(keys_in_batch_, 0) * 3 / 4 + 1; }

// Returns whether there is more to do at once.
bool Trainer::tend_checkpoints(std::size_t entries) {
  if (const auto result = checkpoints_.take_result()) end_save(*result);
  bool requested = false;
  {
    const std::scoped_lock lock(board_.mutex);
    board_.records_consumed = records_;
    requested = board_.records_to_save > board_.records_saved && records_ >= board_.records_to_save;
  }
  if (!checkpoints_.busy() && agreed((unsaved_ && requested) || checkpoints_.due(unsaved_))) {
    begin_save(/*full=*/false);
  }
  return checkpoints_.pump(entries);
}

void Trainer::begin_save(bool full) {
  report_waiting();
  tally_.flush();
  checkpoints_.begin(full);
  records_in_save_ = records_;
  unsaved_ = false;
}

void Trainer::end_save(const SaveResult& result) {
  const bool saved = result.failure.empty();
  if (saved) {
    ++saves_;
    pipeline_.commit(result.checkpoint.positions);
    for (const auto& sink : tally_.sinks()) sink->on_checkpoint(result.checkpoint);
  } else {
    unsaved_ = true;
    if (shard_of(team_).leads()) log_(LogLevel::kError, result.failure);
  }
  publish();
  const std::scoped_lock lock(board_.mutex);
  board_.save_failure = result.failure;
  if (saved) {
    board_.records_saved = records_in_save_;
    board_.durable_positions = result.checkpoint.positions;
    board_.saved_at = Clock::now();
  } else {
    ++board_.failed_saves;
    board_.records_to_save = -1;
  }
  board_.changed.notify_all();
}

// A job leaves a full checkpoint behind, since other programs do not read deltas.
void Trainer::save_now() {
  if (checkpoints_.busy()) end_save(checkpoints_.finish());
  if (!agreed(unsaved_ || checkpoints_.ends_in_delta())) return;
  begin_save(/*full=*/true);
  const SaveResult result = checkpoints_.finish();
  if (!result.failure.empty()) throw Error(result.failure);
  end_save(result);
}

void Trainer::publish() {
  Metrics metrics;
  report_totals(progress_, live_, metrics);
  published_ = Clock::now();
  unpublished_ = false;
  metrics.examples_per_sec = static_cast<double>(metrics.examples - examples_at_start_) /
                             std::chrono::duration<double>(published_ - started_).count();
  metrics.checkpoints = saves_;
  metrics.health = timekeeper_.health();
  if (metrics.health.empty()) metrics.health = checkpoints_.health();
  tally_.report(metrics);
  model_.report(metrics);
  if (team_ != nullptr) gather_metrics(*team_, source_, metrics);
  auto shared = std::make_shared<const Metrics>(std::move(metrics));
  const std::scoped_lock lock(board_.mutex);
  board_.metrics.swap(shared);
  board_.records_consumed = records_;
}

}  // namespace freshet
