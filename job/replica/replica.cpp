#include "job/replica/replica.h"

#include <fmt/format.h>

#include "engine/support/unix_time.h"
#include "job/replica/channels.h"
#include "sinks/bundle/bundle_index.h"
#include "sinks/bundle/model_dir.h"
#include "sinks/bundle/state_file.h"
#include "sinks/checkpoint/checkpoint.h"

namespace freshet {
namespace {

using namespace std::chrono_literals;
namespace fs = std::filesystem;

constexpr auto kLookInterval = 200ms;
constexpr auto kRetryInterval = 1s;
constexpr int kSilentHeartbeats = 3;
constexpr auto kSilenceMargin = 1s;
constexpr int kStaleHeartbeats = 6;
constexpr std::chrono::duration<double> kLeastStaleness = 10s;

// Changes with every save, and costs far less than to open one.
std::string state_of(const fs::path& dir) {
  const auto time_of = [](const fs::path& path) {
    std::error_code absent;
    return fs::last_write_time(path, absent).time_since_epoch().count();
  };
  const std::vector<fs::path> bases = full_checkpoints(dir);
  const fs::path newest = bases.empty() ? dir : with_deltas(bases.front()).back();
  return fmt::format("{} {} {}", newest.string(), time_of(index_path(newest)),
                     time_of(StateFile::path_in(dir)));
}

}  // namespace

Replica::Replica(std::string model_dir, const FollowerOptions& options)
    : model_dir_(std::move(model_dir)), options_(options), dir_state_(state_of(model_dir_)) {
  if (const auto checkpoint = Checkpoint::open_latest(model_dir_)) {
    load(*checkpoint);
  } else {
    options_.log(LogLevel::kInfo, "waiting for the first checkpoint in " + model_dir_);
  }
  report();
}

std::chrono::milliseconds Replica::advance() {
  if (channel_) read_channel();
  if (needs_model_dir() && Clock::now() >= next_look_) {
    const Clock::time_point began = Clock::now();
    try {
      look_at_model_dir();
      set_trouble(load_trouble_, "");
    } catch (const std::exception& error) {
      set_trouble(load_trouble_, error.what());
    }
    // Loads take at most half of the time.
    const Clock::duration least = load_trouble_.empty() ? kLookInterval : kRetryInterval;
    next_look_ = Clock::now() + std::max(least, Clock::now() - began);
    report();
  }
  return channel_ && channel_trouble_.empty() ? 0ms : kLookInterval;
}

Metrics Replica::metrics() const {
  const std::scoped_lock lock(mutex_);
  Metrics metrics = report_.metrics;
  if (metrics.checkpoints == 0) return metrics;
  const Seconds age = Clock::now() - report_.current_at;
  metrics.checkpoint_age_secs = age.count();
  metrics.ready = age <= report_.max_staleness;
  if (!metrics.ready) {
    metrics.health =
        fmt::format("the model is stale: it was last known to be the trainer's {:.0f} s ago{}{}",
                    age.count(), metrics.health.empty() ? "" : "; ", metrics.health);
  }
  return metrics;
}

void Replica::read_channel() {
  const bool was_troubled = !channel_trouble_.empty();
  std::optional<std::string> bytes;
  try {
    bytes = channel_->next();
    set_trouble(channel_trouble_, "");
  } catch (const std::exception& error) {
    set_trouble(channel_trouble_, error.what());
  }
  try {
    if (bytes) take(decode_piece(*bytes));
  } catch (const std::exception& error) {
    gap_ = error.what();
  }
  if (bytes || was_troubled || !channel_trouble_.empty()) report();
}

void Replica::take(const Piece& piece) {
  const SaveMark own = model_->save();
  if (piece.save.run != own.run) return take_from_other_run(piece);
  if (piece.save.number > own.number) {
    if (piece.is_heartbeat() || piece.base != own.number) {
      gap_ = "a delta is missing";
      return assembler_.clear();
    }
    if (const auto body = assembler_.add(piece)) {
      dir_state_.clear();  // Should model_dir come back to that state, it is news.
      model_->apply(piece.save, *body);
    }
  }
  heard_at_ = Clock::now();
  if (piece.save.number != model_->save().number) return;
  note_current(piece.save.time_ms);
  gap_.clear();
  set_trouble(gap_trouble_, "");
}

void Replica::take_from_other_run(const Piece& piece) {
  if (piece.save.time_ms < model_->save().time_ms) return;  // It is of an earlier one.
  assembler_.clear();
  if (piece.save.number > 0) {
    gap_ = "the deltas are from another run";
    return;
  }
  // Until its first save, a trainer has what model_dir has. That can be less than was published,
  // if it found damage there.
  restarted_ = true;
  heard_at_ = Clock::now();
  if (load_trouble_.empty() && gap_.empty()) note_current(piece.save.time_ms);
}

// A message may have lain in the channel for long, so its age counts, and not its arrival.
void Replica::note_current(std::int64_t time_ms) {
  const std::int64_t now_ms = unix_time_ms();
  const std::chrono::milliseconds age(now_ms - std::clamp<std::int64_t>(time_ms, 0, now_ms));
  current_at_ = std::max(current_at_, Clock::now() - age);
}

// Silence may mean a dead broker, or a trainer that has restarted with another channel.
bool Replica::needs_model_dir() const {
  if (!channel_) return true;
  const Seconds silence =
      kSilentHeartbeats * heartbeat_interval(model_->settings().train) + kSilenceMargin;
  return !gap_.empty() || restarted_ || !load_trouble_.empty() ||
         Clock::now() - heard_at_ > silence;
}

void Replica::look_at_model_dir() {
  if (std::string state = state_of(model_dir_); state != dir_state_ || !load_trouble_.empty()) {
    const auto checkpoint = Checkpoint::open_latest(model_dir_);
    if (checkpoint && is_news(checkpoint->manifest().mark)) load(*checkpoint);
    if (!checkpoint && model_) throw Error(model_dir_ + " no longer holds a checkpoint");
    dir_state_ = std::move(state);
  }
  restarted_ = false;
  set_trouble(gap_trouble_,
              gap_.empty() ? "" : fmt::format("{}, and {} has no later save", gap_, model_dir_));
}

// While a run goes on, an earlier save of it is no use: model_dir may be a copy that lags.
bool Replica::is_news(const SaveMark& save) const {
  const SaveMark own = model_ ? model_->save() : SaveMark();
  if (save.run == 0 || save.run != own.run) return true;
  return save.number > own.number || (save.number < own.number && (restarted_ || !channel_));
}

// Predictors keep the old model until the new one is whole.
void Replica::load(const Checkpoint& checkpoint) {
  checkpoint.report_damage(options_.log);
  auto model = std::make_unique<ModelCopy>(checkpoint, model_dir_, options_.overrides);
  if (!model_ || !same_channel(model->settings(), model_->settings())) {
    channel_ = make_delta_reader(model->settings());
    channel_trouble_.clear();
  }
  model_ = std::move(model);
  slot_->replace(model_->live());
  ++loads_;
  options_.log(LogLevel::kInfo, fmt::format("{}{}loaded {}, after {} examples", gap_,
                                            gap_.empty() ? "" : "; ", checkpoint.prefix().string(),
                                            checkpoint.manifest().progress.examples()));
  const SaveMark& save = model_->save();
  note_current(save.run != 0 ? save.time_ms : unix_time_ms());
  gap_.clear();
  assembler_.clear();
  heard_at_ = Clock::now();
  if (channel_) channel_->seek(save);
}

// Only the start of a spell of trouble is logged.
void Replica::set_trouble(std::string& trouble, std::string cause) const {
  if (trouble.empty() && !cause.empty()) options_.log(LogLevel::kWarning, cause);
  trouble = std::move(cause);
}

void Replica::report() {
  Report report{model_ ? model_->metrics() : Metrics(), current_at_, Seconds::max()};
  if (!model_) report.metrics.health = model_dir_ + " holds no checkpoint yet";
  report.metrics.checkpoints = loads_;
  for (const std::string& trouble : {gap_trouble_, channel_trouble_, load_trouble_}) {
    if (!trouble.empty()) report.metrics.health = trouble;
  }
  if (options_.max_staleness) {
    report.max_staleness = *options_.max_staleness;
  } else if (channel_) {
    report.max_staleness =
        std::max(kLeastStaleness, kStaleHeartbeats * heartbeat_interval(model_->settings().train));
  }
  const std::scoped_lock lock(mutex_);
  report_ = std::move(report);
}

}  // namespace freshet
