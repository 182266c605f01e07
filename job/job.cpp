#include "freshet/job.h"

#include <fmt/format.h>

#include <thread>

#include "engine/config/load_settings.h"
#include "engine/team/ledger.h"
#include "job/http/endpoint.h"
#include "job/inputs.h"
#include "job/model_slot.h"
#include "job/outputs.h"
#include "job/replica/channels.h"
#include "job/starting_point.h"
#include "job/tamed_logger.h"
#include "job/team_job.h"
#include "job/totals.h"
#include "job/trainer.h"
#include "sinks/bundle/model_dir.h"
#include "sources/push_source.h"

namespace freshet {
namespace {

std::string join_problems(std::initializer_list<std::string_view> problems) {
  std::string text;
  for (const std::string_view problem : problems) {
    if (!text.empty() && !problem.empty()) text += "; ";
    text += problem;
  }
  return text;
}

struct InputState {
  std::optional<std::int64_t> lag;
  SourceStatus status;
};

}  // namespace

class Job::Impl {
 public:
  Impl(const Config& config, JobOptions options, Team* team)
      : options_(std::move(options)), team_(team), shard_(shard_of(team)) {
    options_.log = tamed(std::move(options_.log));
    Settings settings = load_settings(config.layers());
    if (settings.model_dir.empty()) throw ConfigError("model_dir is missing");
    if (options_.threads < 0) throw ConfigError("threads must not be negative");
    if (!options_.http.listen.empty()) Endpoint::check(options_.http);
    for (const std::string& notice : settings.notices) options_.log(LogLevel::kInfo, notice);

    if (team_ != nullptr) check_fit_for_team(settings, shard_.ranks);
    // The trainer makes its own. This one fails now for any property that librdkafka refuses.
    make_delta_writer(settings);
    if (shard_.leads()) dir_.emplace(settings.model_dir);
    restore(std::move(settings));
    open_source();
    if (auto sink =
            shard_.leads() ? make_rejected_output(live_->settings(), options_.log) : nullptr) {
      options_.sinks.push_back(std::move(sink));
    }
    Metrics restored;
    report_totals(progress_, *live_, restored);
    board_.metrics = std::make_shared<const Metrics>(std::move(restored));
    if (!options_.http.listen.empty()) {
      endpoint_.emplace(
          options_.http, predictor(), [this] { return metrics(); }, options_.log);
    }
  }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  ~Impl() {
    request_stop();
    if (thread_.joinable()) thread_.join();
    if (board_.failure && !failure_reported_) options_.log(LogLevel::kError, failure_text_);
  }

  void start() {
    const std::scoped_lock lock(board_.mutex);
    if (started_ || board_.stop_requested) throw ConfigError("a job can be started only once");
    thread_ = std::thread([this] { train(); });
    started_ = true;
  }

  bool wait_for(std::optional<std::chrono::milliseconds> timeout) {
    std::unique_lock lock(board_.mutex);
    if (!started_ && !board_.stop_requested) throw ConfigError("the job has not been started");
    const auto finished = [&] { return board_.finished; };
    if (!timeout) board_.changed.wait(lock, finished);
    if (timeout && !board_.changed.wait_for(lock, *timeout, finished)) return false;
    throw_if_failed();
    return true;
  }

  void request_stop() {
    std::unique_lock lock(board_.mutex);
    if (std::exchange(board_.stop_requested, true)) return;
    if (push_) push_->close();
    if (board_.pipeline != nullptr && !push_) board_.pipeline->stop_reading();
    if (started_) return;
    lock.unlock();
    finish();
  }

  void checkpoint() {
    std::unique_lock lock(board_.mutex);
    if (!started_) throw ConfigError("the job has not been started");
    const std::int64_t records =
        push_ ? static_cast<std::int64_t>(push_->pushed()) : board_.records_consumed;
    const std::uint64_t failed_saves = board_.failed_saves;
    while (board_.records_saved < records && !board_.finished) {
      if (board_.failed_saves != failed_saves) throw Error(board_.save_failure);
      board_.records_to_save = std::max(board_.records_to_save, records);
      if (board_.pipeline != nullptr) board_.pipeline->wake();
      board_.changed.wait(lock);
    }
    throw_if_failed();
  }

  bool push(std::string_view record, const PushOptions& options, bool wait) {
    if (!push_) throw ConfigError("this job has an input of its own, so it takes no pushes");
    if (!started_) throw ConfigError("the job has not been started");
    const PushSource::Result result = push_->push(record, options, wait);
    if (result != PushSource::Result::kClosed) return result == PushSource::Result::kQueued;
    const std::scoped_lock lock(board_.mutex);
    throw_if_failed();
    throw Error("the job has stopped");
  }

  std::optional<std::int64_t> durable_position() {
    const std::scoped_lock lock(board_.mutex);
    const auto found = board_.durable_positions.find(PushSource::kStream);
    if (found == board_.durable_positions.end()) return std::nullopt;
    return found->second.offset;
  }

  Metrics metrics() {
    std::unique_lock lock(board_.mutex);
    const std::shared_ptr<const Metrics> published = board_.metrics;
    const auto saved_at = board_.saved_at;
    const bool failed = board_.failure != nullptr;
    const std::string own_problem = failed ? failure_text_ : board_.save_failure;
    InputState input = source_ ? InputState{source_->lag(), source_->status()} : last_input_;
    lock.unlock();

    Metrics metrics = *published;
    if (team_ != nullptr) {
      input.status.problem.clear();  // The trainer has published those of all ranks.
    } else {
      metrics.lag = input.lag;
      metrics.lag_by_partition = std::move(input.status.lag_by_partition);
    }
    if (saved_at) {
      metrics.checkpoint_age_secs =
          std::chrono::duration<double>(std::chrono::steady_clock::now() - *saved_at).count();
    }
    metrics.health =
        failed ? own_problem : join_problems({own_problem, input.status.problem, metrics.health});
    metrics.ready = started_ && !failed;
    return metrics;
  }

  [[nodiscard]] Predictor predictor() const {
    return make_predictor(team_ == nullptr ? std::make_shared<ModelSlot>(live_)
                                           : std::make_shared<ModelSlot>(
                                                 nullptr, " on one rank alone; use freshet serve"));
  }

  [[nodiscard]] std::string http_address() const { return endpoint_ ? endpoint_->address() : ""; }

 private:
  void restore(Settings settings) {
    using Origin = StartingPoint::Origin;
    StartingPoint start = find_starting_point(std::move(settings), options_, model_dir(), team_);
    live_ = std::move(start.live);
    progress_ = std::move(start.progress);
    if (start.origin == Origin::kWarmStart) return save_at_once();
    board_.durable_positions = progress_.positions;
    if (start.origin == Origin::kCheckpoint) board_.records_saved = 0;
  }

  ModelDir* model_dir() { return dir_ ? &*dir_ : nullptr; }

  void save_at_once() {
    board_.records_saved = -1;
    board_.records_to_save = 0;
  }

  void open_source() {
    const Settings& settings = live_->settings();
    source_ = std::move(options_.source);
    if (!source_) source_ = make_training_input(settings, options_.until_end, shard_);
    if (!source_) source_ = push_ = std::make_shared<PushSource>();
    if (team_ != nullptr) source_ = make_team_input(std::move(source_), settings, shard_);
    const Positions before = progress_.positions;
    source_->open(progress_.positions, options_.log);
    if (team_ != nullptr) share_positions(*team_, before, progress_.positions);
    if (progress_.positions != board_.durable_positions) save_at_once();
  }

  void train() noexcept {
    try {
      Trainer({*live_, progress_, model_dir(), *source_, options_, board_, push_ != nullptr, team_})
          .run();
    } catch (const Error& error) {
      fail(std::current_exception(), error);
    } catch (const std::exception& error) {
      const Error wrapped(error.what());
      fail(std::make_exception_ptr(wrapped), wrapped);
    } catch (...) {
      fail(std::current_exception(), Error("a source or a sink threw"));
    }
    finish();
  }

  void fail(std::exception_ptr failure, const Error& error) {
    {
      const std::scoped_lock lock(board_.mutex);
      board_.failure = std::move(failure);
      failure_text_ = error.what();
    }
    try {
      if (options_.on_failure) options_.on_failure(error);
    } catch (...) {
      options_.log(LogLevel::kError, "on_failure threw an exception");
    }
  }

  // Lets go of the input and of model_dir, so that another job can take them.
  void finish() {
    if (push_) push_->close();
    std::unique_lock lock(board_.mutex);
    std::shared_ptr<Source> source = std::move(source_);
    last_input_ = {source->lag(), {.lag_by_partition = source->status().lag_by_partition}};
    lock.unlock();
    source.reset();
    dir_.reset();
    lock.lock();
    board_.finished = true;
    board_.changed.notify_all();
  }

  // The caller holds the board's mutex.
  void throw_if_failed() {
    if (!board_.failure) return;
    failure_reported_ = true;
    std::rethrow_exception(board_.failure);
  }

  JobOptions options_;
  Team* team_;
  Shard shard_;
  std::optional<ModelDir> dir_;
  std::shared_ptr<LiveModel> live_;
  Progress progress_;
  std::shared_ptr<PushSource> push_;
  std::shared_ptr<Source> source_;

  JobBoard board_;
  std::atomic<bool> started_ = false;
  bool failure_reported_ = false;
  std::string failure_text_;
  InputState last_input_;  // Stands in for the source once that is gone.
  std::thread thread_;
  std::optional<Endpoint> endpoint_;  // Last, since its threads use the rest.
};

Job open_team_job(const Config& config, JobOptions options, Team* team) {
  return Job(std::make_unique<Job::Impl>(config, std::move(options), team));
}

Job Job::open(const Config& config, JobOptions options) {
  return open_team_job(config, std::move(options), nullptr);
}

Job::Job(std::unique_ptr<Impl> impl) : impl_(std::move(impl)) {}
Job::Job(Job&& other) noexcept = default;
Job& Job::operator=(Job&& other) noexcept = default;
Job::~Job() = default;

void Job::start() { impl_->start(); }
void Job::wait() { impl_->wait_for(std::nullopt); }
bool Job::wait_for(std::chrono::milliseconds timeout) { return impl_->wait_for(timeout); }
void Job::checkpoint() { impl_->checkpoint(); }

void Job::stop() {
  impl_->request_stop();
  wait();
}

void Job::push(std::string_view record, const PushOptions& options) {
  impl_->push(record, options, true);
}

bool Job::try_push(std::string_view record, const PushOptions& options) {
  return impl_->push(record, options, false);
}

std::optional<std::int64_t> Job::durable_position() const { return impl_->durable_position(); }
Metrics Job::metrics() const { return impl_->metrics(); }
Predictor Job::predictor() const { return impl_->predictor(); }
std::string Job::http_address() const { return impl_->http_address(); }

}  // namespace freshet
