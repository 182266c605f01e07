#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "engine/model/model.h"
#include "engine/pipeline/tally.h"

namespace freshet {

// Feeds a model that learns in batches of a fixed size, however the stream happens to be cut. The
// examples that wait for their batch to fill are in the progress, and so in every checkpoint.
class Minibatcher {
 public:
  using Clock = std::chrono::steady_clock;

  // All must outlive it.
  Minibatcher(const Settings& settings, Model& model, Progress& progress, Tally& tally);

  // Learns every batch that these examples fill.
  void add(const RecordBatch& records, const ExampleBatch& batch,
           std::span<const std::uint64_t> steps);
  // Learns the examples that wait, as a short batch. Returns whether there were any.
  bool flush();
  // The same where none may wait, as on one rank of a team.
  void learn_held() { learn(model_.tables().step()); }
  // Tells the sinks of the examples that wait, with the model's predictions as it stands.
  void report_waiting();

  // Nothing if no example waits.
  [[nodiscard]] std::optional<Clock::duration> time_waited() const;

 private:
  // A record whose outcome the sinks have yet to hear.
  struct Untold {
    std::string record;
    std::string origin;
    std::string rejection;
    RecordInfo info;
    float label;
  };

  void renumber_features(const Settings& settings);
  void learn(std::uint64_t step);
  void tell(std::span<const Score> scores);

  Model& model_;
  Progress& progress_;
  ExampleBatch& held_;
  Tally& tally_;
  Clock::time_point began_ = Clock::now();
  std::vector<Score> scores_;

  std::deque<Untold> untold_;
  std::size_t told_;  // How many of the held examples the sinks have heard of.
  std::vector<Outcome> outcomes_;
};

}  // namespace freshet
