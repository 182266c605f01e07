#pragma once

#include <chrono>
#include <cstdint>
#include <vector>

#include "engine/pipeline/minibatcher.h"
#include "engine/pipeline/pipeline.h"
#include "engine/pipeline/tally.h"
#include "engine/pipeline/timekeeper.h"
#include "engine/team/team.h"
#include "freshet/job.h"
#include "job/job_board.h"
#include "job/live_model.h"
#include "sinks/checkpoint/checkpoint_sink.h"

namespace freshet {

// The training thread: it learns batches in order, and between them sweeps the tables, feeds
// checkpoints and reports to the board. All that it is given must outlive it.
class Trainer {
 public:
  struct Parts {
    LiveModel& live;
    Progress& progress;
    ModelDir* dir;  // Null on the ranks of a team but the first.
    Source& source;
    const JobOptions& options;
    JobBoard& board;
    bool source_drains = false;  // A stop ends the input, rather than the reading.
    Team* team = nullptr;
  };

  explicit Trainer(const Parts& parts);
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;
  ~Trainer();

  // Returns once the input has ended, or a stop is done, and the last checkpoint is durable.
  void run();

 private:
  using Clock = std::chrono::steady_clock;

  // Whether it is so on any rank.
  bool agreed(bool own) { return team_ != nullptr ? team_->any(own) : own; }
  bool stop_requested();
  void learn_in_lockstep();
  void sweep_after(std::size_t keys, std::uint64_t keys_added_before);
  Pipeline::Status learn_until_end();
  void learn(const RecordBatch& records, const ExampleBatch& batch);
  [[nodiscard]] std::chrono::milliseconds idle_wait() const;
  void flush_overdue_batch();
  void report_waiting();
  void settle();
  std::size_t take_saving_share();
  bool tend_checkpoints(std::size_t entries);
  void begin_save(bool full);
  void end_save(const SaveResult& result);
  void save_now();
  void publish();

  LiveModel& live_;
  Model& model_;
  Progress& progress_;
  const Logger& log_;
  JobBoard& board_;
  Team* team_;
  bool finite_;
  Tally tally_;
  Timekeeper timekeeper_;
  Pipeline pipeline_;
  CheckpointSink checkpoints_;
  const Source& source_;
  std::optional<Minibatcher> minibatcher_;
  std::chrono::duration<double> max_batch_wait_;  // 0: for ever.

  std::vector<std::uint64_t> steps_;
  std::vector<Score> scores_;
  std::size_t keys_in_batch_ = 0;
  std::int64_t records_ = 0;
  std::int64_t records_in_save_ = 0;
  bool learned_ = false;  // Whether this run has consumed anything.
  bool unsaved_ = false;
  bool unpublished_ = true;
  std::uint64_t saves_ = 0;
  std::uint64_t examples_at_start_;
  Clock::time_point started_ = Clock::now();
  Clock::time_point published_;
};

}  // namespace freshet
