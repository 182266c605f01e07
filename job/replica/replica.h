#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <string>

#include "freshet/follower.h"
#include "job/model_slot.h"
#include "job/replica/model_copy.h"
#include "sinks/deltas/channel.h"

namespace freshet {

// What a follower does. It applies the deltas that lead on from its model, and turns to model_dir
// when they do not, when the channel is silent, or when there is none.
class Replica {
 public:
  // Loads the newest checkpoint if there is any. The options must have a logger, and outlive it.
  Replica(std::string model_dir, const FollowerOptions& options);

  // One thread calls it again and again. It handles one piece, or else may wait for a moment.
  // Returns how long to rest before the next call. Failures go to the log and the health.
  std::chrono::milliseconds advance();

  // Any thread may call these.
  [[nodiscard]] std::shared_ptr<const ModelSlot> slot() const { return slot_; }
  [[nodiscard]] Metrics metrics() const;

 private:
  using Clock = std::chrono::steady_clock;
  using Seconds = std::chrono::duration<double>;

  // What metrics() is made from.
  struct Report {
    Metrics metrics;
    Clock::time_point current_at;  // When the trainer was last known to have this very model.
    Seconds max_staleness{};
  };

  void read_channel();
  void take(const Piece& piece);
  void take_from_other_run(const Piece& piece);
  void note_current(std::int64_t time_ms);
  [[nodiscard]] bool needs_model_dir() const;
  void look_at_model_dir();
  [[nodiscard]] bool is_news(const SaveMark& save) const;
  void load(const Checkpoint& checkpoint);
  void set_trouble(std::string& trouble, std::string cause) const;
  void report();

  const std::string model_dir_;
  const FollowerOptions& options_;
  const std::shared_ptr<ModelSlot> slot_ = std::make_shared<ModelSlot>(nullptr);

  std::unique_ptr<ModelCopy> model_;  // Null until the first checkpoint.
  std::uint64_t loads_ = 0;
  Clock::time_point current_at_ = Clock::time_point::min();

  std::unique_ptr<DeltaReader> channel_;  // Null if the trainer has none.
  DeltaAssembler assembler_;
  Clock::time_point heard_at_;  // When a piece of use last came, or a load ended.
  std::string gap_;             // Why the channel does not lead on from the model.
  bool restarted_ = false;      // A run has begun, from whatever model_dir then held.

  std::string dir_state_;  // As of the last look that succeeded.
  Clock::time_point next_look_;

  // Each is empty while all is well.
  std::string channel_trouble_;
  std::string load_trouble_;
  std::string gap_trouble_;

  mutable std::mutex mutex_;
  Report report_;
};

}  // namespace freshet
