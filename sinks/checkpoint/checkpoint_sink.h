#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "engine/model/model.h"
#include "engine/pipeline/progress.h"
#include "freshet/sink.h"
#include "sinks/bundle/model_dir.h"

namespace freshet {

class DeltaOutput;

struct SaveResult {
  CheckpointInfo checkpoint;
  std::string failure;  // Empty if the checkpoint is durable.
  std::uint64_t bytes = 0;
};

// Writes checkpoints and deltas from one instant while training goes on. The training thread copies
// rows out in small slices, and a background thread sorts and writes them. One save runs at a time.
//
// Only the training thread calls it, and only between batches.
//
// In a team, each rank writes a shard of one checkpoint. begin(), finish() and, while busy(),
// take_result() are then collective, and a save ends at the same call on all ranks, with the same
// failure. Each gets its own positions back. due() and ends_in_delta() are false but on the first.
class CheckpointSink {
 public:
  // `wake` is called from the background thread when due(), pump() or take_result() has news.
  // The references must outlive the sink, and the model is not to be trained after it. What each
  // save has changed goes to `followers` once it is durable. Only the first rank has a `dir`.
  CheckpointSink(ModelDir* dir, const Settings& settings, Model& model, const Progress& progress,
                 std::function<void()> wake, std::shared_ptr<DeltaOutput> followers = nullptr,
                 Team* team = nullptr);
  CheckpointSink(const CheckpointSink&) = delete;
  CheckpointSink& operator=(const CheckpointSink&) = delete;
  // Abandons a save that is under way.
  ~CheckpointSink();

  // Whether an interval has passed with something to save, or a failed save is to be retried.
  // `changed` is whether there is anything that no save has.
  [[nodiscard]] bool due(bool changed) const;
  [[nodiscard]] bool ends_in_delta() const;
  [[nodiscard]] bool busy() const;
  // What keeps deltas from reaching followers. Empty if nothing does.
  [[nodiscard]] std::string health() const;

  // Begins a delta if one will do, unless `full`. The first save is always full.
  void begin(bool full);
  // Copies about this many rows, unless the disk is behind. Returns whether it could do more now.
  bool pump(std::size_t entries);
  // The end of a save, once.
  std::optional<SaveResult> take_result();
  // Sees the current save through.
  SaveResult finish();

 private:
  class Impl;

  std::unique_ptr<Impl> impl_;
};

}  // namespace freshet
