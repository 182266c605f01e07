#include "sinks/checkpoint/checkpoint_sink.h"

#include <atomic>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <condition_variable>
#include <mutex>

#include "engine/support/unix_time.h"
#include "engine/team/parcel.h"
#include "freshet/error.h"
#include "sinks/checkpoint/save.h"
#include "sinks/checkpoint/save_schedule.h"
#include "sinks/deltas/delta_output.h"

namespace freshet {
namespace {

constexpr std::size_t kPieceBytes = std::size_t{512} << 10;
constexpr std::size_t kMaxQueuedPieces = 8;

}  // namespace

class CheckpointSink::Impl {
 public:
  Impl(ModelDir* dir, const Settings& settings, Model& model, const Progress& progress,
       std::function<void()> wake, std::shared_ptr<DeltaOutput> followers, Team* team)
      : dir_(dir),
        team_(team),
        shard_(shard_of(team)),
        settings_(settings),
        model_(model),
        progress_(progress),
        wake_(std::move(wake)),
        followers_(std::move(followers)),
        run_(followers_ ? followers_->run() : random_id()),
        piece_(new_piece()),
        schedule_(settings.train, now(), shard_.ranks) {
    if (schedule_.uses_deltas()) model_.tables().list_removals();
    if (followers_) served_.emplace(settings_, model_);
    set_timer();
  }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  // What is queued is dropped, and a save that is cut short removes its files.
  ~Impl() {
    background_.stop();
    background_.join();
  }

  [[nodiscard]] bool due(bool changed) const {
    return shard_.leads() && schedule_.due(now(), changed);
  }
  [[nodiscard]] bool ends_in_delta() const { return shard_.leads() && schedule_.deltas() > 0; }
  [[nodiscard]] bool busy() const { return busy_; }
  [[nodiscard]] std::string health() const { return followers_ ? followers_->health() : ""; }

  void begin(bool full) {
    const SaveSchedule::Moment moment = now();
    full = full || !schedule_.delta_will_do(moment);
    std::filesystem::path prefix;
    if (!full) prefix = delta_prefix(base_, schedule_.deltas() + 1);
    if (team_ != nullptr) follow_first_rank(full, prefix);
    schedule_.note_begin(moment, full);
    boost::asio::post(background_, [this, manifest = take_manifest(full), prefix]() mutable {
      if (followers_) followers_->begin(*served_, manifest);
      if (manifest.follows == 0) manifest.removals.clear();
      save_.emplace(dir_, shard_, std::move(manifest), prefix);
    });
    model_.tables().begin_snapshot(
        [this](const Entry& entry, const float* row) {
          piece_.claim_ahead();
          piece_.add(entry, row);
          if (piece_.full()) send_piece();
        },
        full ? TableSet::Extent::kAllAndFaded : TableSet::Extent::kChanged);
    busy_ = copying_ = true;
    awaits_shards_ = team_ != nullptr;
  }

  bool pump(std::size_t entries) {
    // At least one is copied after each batch, however small that is.
    const std::size_t slice = kPieceBytes / 16 / longest_entry(model_.tables().row_floats()) + 1;
    for (std::size_t done = 0; copying_ && queued_ < kMaxQueuedPieces; done += slice) {
      if (done >= entries) return true;
      copying_ = model_.tables().continue_snapshot(slice);
      if (copying_) continue;
      send_piece();
      boost::asio::post(background_, [this] { end_shard(); });
    }
    return false;
  }

  std::optional<SaveResult> take_result() {
    if (!busy_) return std::nullopt;
    std::unique_lock lock(mutex_);
    const bool waits = !stage_is_over();
    lock.unlock();
    if (team_ != nullptr ? team_->any(waits) : waits) return std::nullopt;
    if (awaits_shards_) {
      begin_commit();
      return std::nullopt;
    }

    lock.lock();
    SaveResult result = *std::exchange(result_, std::nullopt);
    spare_pieces_.clear();
    lock.unlock();
    if (team_ != nullptr) {
      result.failure = team_->broadcast(result.failure);
      boost::asio::post(background_, [this] { save_.reset(); });
    }
    busy_ = false;
    if (result.failure.empty()) {
      schedule_.note_success(result.bytes);
      if (!result.checkpoint.is_delta) base_ = result.checkpoint.prefix;
    } else {
      schedule_.note_failure(now().time);
    }
    set_timer();
    return result;
  }

  SaveResult finish() {
    while (true) {
      pump(std::numeric_limits<std::size_t>::max());
      {
        std::unique_lock lock(mutex_);
        changed_.wait(lock,
                      [&] { return copying_ ? queued_ <= kMaxQueuedPieces / 2 : stage_is_over(); });
      }
      if (copying_) continue;
      if (auto result = take_result()) return *std::move(result);
    }
  }

 private:
  [[nodiscard]] std::uint64_t batches() const {
    return progress_.examples() / settings_.data.batch_size;
  }

  [[nodiscard]] SaveSchedule::Moment now() const {
    return {std::chrono::steady_clock::now(), batches(), progress_.clock.step};
  }

  [[nodiscard]] std::int64_t global_step() const {
    return static_cast<std::int64_t>(model_.batches().value_or(batches()));
  }

  void follow_first_rank(bool& full, std::filesystem::path& prefix) {
    try {
      if (full && dir_ != nullptr) prefix = dir_->next_prefix(global_step());
    } catch (const Error&) {  // Without a prefix, the save fails and says why.
    }
    ParcelWriter own;
    own.put(full);
    own.put_all(prefix.filename().string());
    const std::string bytes = team_->broadcast(own.bytes());
    ParcelReader plan(bytes);
    full = plan.take<bool>();
    const auto name = plan.take_all<std::string>();
    prefix = name.empty() ? "" : std::filesystem::path(settings_.model_dir) / name;
  }

  // The save of a team has two stages: all write their shards, and then the first commits them.
  // Call it with the mutex.
  [[nodiscard]] bool stage_is_over() const {
    return awaits_shards_ ? report_.has_value() : result_.has_value();
  }

  // On the background thread.
  void end_shard() {
    if (team_ == nullptr) return commit({});
    if (shard_.leads()) return announce([&] { report_.emplace(); });
    std::string report = save_->seal();
    announce([&] {
      report_ = std::move(report);
      result_ = save_->result();
    });
  }

  void begin_commit() {
    awaits_shards_ = false;
    std::unique_lock lock(mutex_);
    const std::string own = *std::exchange(report_, std::nullopt);
    lock.unlock();
    std::vector<std::string> reports = team_->gather(own);
    if (!shard_.leads()) return;
    boost::asio::post(background_, [this, reports = std::move(reports)] {
      commit(std::span(reports).subspan(1));
    });
  }

  // On the background thread.
  void commit(std::span<const std::string> reports) {
    save_->commit(reports, settings_.train.keep_checkpoints);
    SaveResult result = save_->result();
    save_.reset();
    if (followers_) followers_->end(/*durable=*/result.failure.empty());
    announce([&] { result_ = std::move(result); });
  }

  Manifest take_manifest(bool full) {
    TableSet& tables = model_.tables();
    Manifest manifest{.config = settings_.stored_text,
                      .batches = global_step(),
                      .progress = progress_,
                      .tables = {},
                      .keys_added = tables.keys_added(),
                      .tensors = shard_.leads() ? model_.save() : Tensors(),
                      .shapes = model_.shapes(),
                      .id = random_id(),
                      .follows = full ? 0 : last_id_,
                      .mark = {run_, ++saves_, unix_time_ms()}};
    last_id_ = manifest.id;
    for (const TableSettings& table : settings_.tables) {
      auto filter = tables.filter_state(static_cast<TableId>(manifest.tables.size()));
      manifest.tables.push_back({model_.layout(table), 0, table.steps_to_live});
      if (!filter.empty()) manifest.filters[manifest.tables.back().name()] = std::move(filter);
    }
    const std::vector<TableSet::Removal> removals = tables.take_removals();
    std::vector<std::vector<std::int64_t>> keys(manifest.tables.size());
    for (const auto& [table, key] : removals) keys[table].push_back(static_cast<std::int64_t>(key));
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (!keys[i].empty()) manifest.removals[manifest.tables[i].name()] = std::move(keys[i]);
    }
    return manifest;
  }

  // Wakes an idle trainer when a save falls due.
  void set_timer() {
    boost::asio::post(background_, [this, time = schedule_.next_time()] {
      timer_.expires_at(time);
      timer_.async_wait([this](const boost::system::error_code& cancelled) {
        if (!cancelled) wake_();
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
      if (followers_) followers_->add(piece);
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

  ModelDir* dir_;
  Team* team_;
  Shard shard_;
  const Settings& settings_;
  Model& model_;
  const Progress& progress_;
  std::function<void()> wake_;
  std::shared_ptr<DeltaOutput> followers_;
  std::optional<ServedParts> served_;
  std::uint64_t run_;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::vector<SnapshotPiece> spare_pieces_;
  std::optional<std::string> report_;
  std::optional<SaveResult> result_;
  std::atomic<std::size_t> queued_ = 0;

  // The training thread's.
  SnapshotPiece piece_;
  SaveSchedule schedule_;
  std::filesystem::path base_;
  std::uint64_t last_id_ = 0;
  std::uint64_t saves_ = 0;
  bool busy_ = false;
  bool copying_ = false;
  bool awaits_shards_ = false;

  // The background thread's.
  std::optional<Save> save_;
  boost::asio::thread_pool background_{1};
  boost::asio::steady_timer timer_{background_};
};

CheckpointSink::CheckpointSink(ModelDir* dir, const Settings& settings, Model& model,
                               const Progress& progress, std::function<void()> wake,
                               std::shared_ptr<DeltaOutput> followers, Team* team)
    : impl_(std::make_unique<Impl>(dir, settings, model, progress, std::move(wake),
                                   std::move(followers), team)) {}

CheckpointSink::~CheckpointSink() = default;

bool CheckpointSink::due(bool changed) const { return impl_->due(changed); }
bool CheckpointSink::ends_in_delta() const { return impl_->ends_in_delta(); }
bool CheckpointSink::busy() const { return impl_->busy(); }
std::string CheckpointSink::health() const { return impl_->health(); }
void CheckpointSink::begin(bool full) { impl_->begin(full); }
bool CheckpointSink::pump(std::size_t entries) { return impl_->pump(entries); }
std::optional<SaveResult> CheckpointSink::take_result() { return impl_->take_result(); }
SaveResult CheckpointSink::finish() { return impl_->finish(); }

}  // namespace freshet
