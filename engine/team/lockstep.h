#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "engine/model/model.h"
#include "engine/pipeline/pipeline.h"
#include "engine/team/ledger.h"

namespace freshet {

// The records in a batch of the whole team. Throws ConfigError if there are fewer than ranks.
std::size_t team_batch_size(const Settings& settings, std::size_t ranks);

// Feeds one rank's model. The ranks agree when a batch is ready, and learn it together. Until then
// its records have had no effect, so a checkpoint may be taken between any two rounds.
class Lockstep {
 public:
  struct Parts {
    const Settings& settings;
    Team& team;
    Model& model;
    Pipeline& pipeline;  // Over a source that reports kEndOfBlock.
    const Source& source;
    Ledger& ledger;
    bool finite;  // A batch is then never cut short, so that the result repeats.
  };

  // All must outlive it.
  explicit Lockstep(const Parts& parts);

  // One round, which is collective. It waits a short while for input unless `hurried`. `stops` is
  // whether this rank wants all to end here.
  Pipeline::Status round(bool hurried, const std::function<bool()>& stops);
  // Those that this rank gave to the last batch.
  [[nodiscard]] std::size_t keys_learned() const { return keys_learned_; }

 private:
  using Clock = std::chrono::steady_clock;

  void fill(bool hurried);
  void take(const RecordBatch& records, const ExampleBatch& batch);
  [[nodiscard]] bool overdue() const;
  [[nodiscard]] bool has_backlog() const;
  [[nodiscard]] std::optional<std::pair<std::int64_t, std::int64_t>> time_range() const;
  void learn(bool takes_part);

  Parts parts_;
  std::chrono::duration<double> max_batch_wait_;  // 0: for ever.
  ExampleBatch own_;
  std::optional<Clock::time_point> began_;  // If there is anything to take part with.
  Clock::time_point last_taken_ = Clock::now();
  bool whole_ = false;
  bool input_ended_ = false;
  bool was_idle_ = false;
  std::vector<Score> scores_;
  std::size_t keys_learned_ = 0;
};

}  // namespace freshet
