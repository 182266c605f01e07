#include "sinks/checkpoint/checkpoint_sink.h"

#include <atomic>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <condition_variable>
#include <mutex>

#include "sinks/checkpoint/ev_writer.h"

namespace freshet {
namespace {

using Seconds = std::chrono::duration<double>;

constexpr std::size_t kPieceBytes = std::size_t{512} << 10;
constexpr std::size_t kMaxQueuedPieces = 8;
constexpr Seconds kRetryDelay{5};

// One checkpoint on its way to disk. After a failure it ignores what follows.
class Save {
 public:
  Save(ModelDir& dir, Manifest manifest) : dir_(dir), manifest_(std::move(manifest)) {
    attempt([&] {
      result_.checkpoint = {dir_.next_prefix(manifest_.batches), manifest_.progress.examples(),
                            manifest_.progress.positions};
      rows_.emplace(bundle_.emplace(result_.checkpoint.prefix), manifest_.tables);
    });
  }

  void add(const SnapshotPiece& piece) {
    attempt([&] { rows_->add(piece); });
  }

  SaveResult finish(std::size_t keep_max) {
    attempt([&] {
      manifest_.tables = rows_->finish();
      write_manifest(manifest_, *bundle_);
      bundle_->finish();
      dir_.publish(result_.checkpoint.prefix, keep_max);
    });
    return std::move(result_);
  }

 private:
  template <class Work>
  void attempt(Work work) {
    if (!result_.failure.empty()) return;
    try {
      work();
    } catch (const std::exception& error) {
      result_.failure = std::string("cannot write a checkpoint: ") + error.what();
      rows_.reset();
      bundle_.reset();
    }
  }

  ModelDir& dir_;
  Manifest manifest_;
  std::optional<BundleWriter> bundle_;
  std::optional<EvWriter> rows_;
  SaveResult result_;
};

}  // namespace

class CheckpointSink::Impl {
 public:
  Impl(ModelDir& dir, const Settings& settings, Model& model, const Progress& progress,
       std::function<void()> wake)
      : dir_(dir),
        settings_(settings),
        model_(model),
        progress_(progress),
        wake_(std::move(wake)),
        piece_(new_piece()),
        last_batches_(batches()) {
    if (settings_.train.save_secs > 0) set_timer(Seconds(settings_.train.save_secs));
  }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  // What is queued is dropped, and a save that is cut short removes its files.
  ~Impl() {
    background_.stop();
    background_.join();
  }

  [[nodiscard]] bool due() const {
    const std::uint64_t every = settings_.train.save_steps;
    return timer_expired_ || (every > 0 && batches() / every > last_batches_ / every);
  }

  [[nodiscard]] bool busy() const { return busy_; }

  void begin() {
    const TrainSettings& train = settings_.train;
    timer_expired_ = false;
    if (train.save_secs > 0) set_timer(Seconds(train.save_secs));
    last_batches_ = batches();

    Manifest manifest{.config = settings_.stored_text,
                      .batches = static_cast<std::int64_t>(model_.batches().value_or(batches())),
                      .progress = progress_,
                      .tables = {},
                      .keys_added = model_.tables().keys_added(),
                      .tensors = model_.save(),
                      .shapes = model_.shapes()};
    for (const TableSettings& table : settings_.tables)
      manifest.tables.push_back({model_.layout(table)});
    boost::asio::post(background_, [this, manifest = std::move(manifest)]() mutable {
      save_.emplace(dir_, std::move(manifest));
    });
    model_.tables().begin_snapshot([this](const Entry& entry, const float* row) {
      piece_.add(entry, row);
      if (piece_.full()) send_piece();
    });
    busy_ = copying_ = true;
  }

  bool pump(std::size_t entries) {
    const std::size_t slice = kPieceBytes / longest_entry(model_.tables().row_floats()) + 1;
    for (std::size_t done = 0; copying_ && queued_ < kMaxQueuedPieces; done += slice) {
      if (done >= entries) return true;
      copying_ = model_.tables().continue_snapshot(slice);
      if (copying_) continue;
      send_piece();
      boost::asio::post(background_, [this] {
        SaveResult result = save_->finish(settings_.train.keep_checkpoints);
        save_.reset();
        announce([&] { result_ = std::move(result); });
      });
    }
    return false;
  }

  std::optional<SaveResult> take_result() {
    if (!busy_ || copying_) return std::nullopt;
    const std::scoped_lock lock(mutex_);
    if (!result_) return std::nullopt;
    busy_ = false;
    spare_pieces_.clear();
    const double interval = settings_.train.save_secs;
    if (!result_->failure.empty() && (interval == 0 || Seconds(interval) > kRetryDelay)) {
      set_timer(kRetryDelay);
    }
    return std::exchange(result_, std::nullopt);
  }

  SaveResult finish() {
    while (true) {
      pump(std::numeric_limits<std::size_t>::max());
      if (auto result = take_result()) return *std::move(result);
      std::unique_lock lock(mutex_);
      changed_.wait(
          lock, [&] { return copying_ ? queued_ <= kMaxQueuedPieces / 2 : result_.has_value(); });
    }
  }

 private:
  [[nodiscard]] std::uint64_t batches() const {
    return progress_.examples() / settings_.data.batch_size;
  }

  void set_timer(Seconds delay) {
    boost::asio::post(background_, [this, delay] {
      timer_.expires_after(std::chrono::duration_cast<std::chrono::nanoseconds>(delay));
      timer_.async_wait([this](const boost::system::error_code& cancelled) {
        if (!cancelled) announce([&] { timer_expired_ = true; });
      });
    });
  }

  SnapshotPiece new_piece() {
    const std::scoped_lock lock(mutex_);
    if (spare_pieces_.empty()) return {model_.tables().row_floats(), kPieceBytes};
    SnapshotPiece piece = std::move(spare_pieces_.back());
    spare_pieces_.pop_back();
    return piece;
  }

  // Never waits: rows that training is about to change must leave even if the disk is behind.
  void send_piece() {
    ++queued_;
    boost::asio::post(background_, [this, piece = std::exchange(piece_, new_piece())]() mutable {
      save_->add(piece);
      piece.clear();
      announce([&] {
        --queued_;
        if (spare_pieces_.size() < kMaxQueuedPieces) spare_pieces_.push_back(std::move(piece));
      });
    });
  }

  template <class Change>
  void announce(Change change) {
    {
      const std::scoped_lock lock(mutex_);
      change();
    }
    changed_.notify_one();
    wake_();
  }

  ModelDir& dir_;
  const Settings& settings_;
  Model& model_;
  const Progress& progress_;
  std::function<void()> wake_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<SnapshotPiece> spare_pieces_;
  std::optional<SaveResult> result_;
  std::atomic<std::size_t> queued_ = 0;
  std::atomic<bool> timer_expired_ = false;

  // The training thread's.
  SnapshotPiece piece_;
  std::uint64_t last_batches_;
  bool busy_ = false;
  bool copying_ = false;

  // The background thread's.
  std::optional<Save> save_;
  boost::asio::thread_pool background_{1};
  boost::asio::steady_timer timer_{background_};
};

CheckpointSink::CheckpointSink(ModelDir& dir, const Settings& settings, Model& model,
                               const Progress& progress, std::function<void()> wake)
    : impl_(std::make_unique<Impl>(dir, settings, model, progress, std::move(wake))) {}

CheckpointSink::~CheckpointSink() = default;

bool CheckpointSink::due() const { return impl_->due(); }
bool CheckpointSink::busy() const { return impl_->busy(); }
void CheckpointSink::begin() { impl_->begin(); }
bool CheckpointSink::pump(std::size_t entries) { return impl_->pump(entries); }
std::optional<SaveResult> CheckpointSink::take_result() { return impl_->take_result(); }
SaveResult CheckpointSink::finish() { return impl_->finish(); }

}  // namespace freshet
