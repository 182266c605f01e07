#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "job/live_model.h"
#include "sinks/deltas/delta_body.h"

namespace freshet {

// A trainer's model as of one of its saves, which deltas move on. One thread changes it, while
// others predict from live().
class ModelCopy {
 public:
  // Throws ConfigError if the overrides would make it another model.
  ModelCopy(const Checkpoint& checkpoint, const std::string& model_dir,
            std::span<const std::string> overrides);

  [[nodiscard]] std::shared_ptr<const LiveModel> live() const { return live_; }
  [[nodiscard]] const Settings& settings() const { return live_->settings(); }
  [[nodiscard]] const SaveMark& save() const { return save_; }
  // Those that tell of the model.
  [[nodiscard]] Metrics metrics() const;

  // Takes the whole body of the delta that leads to this save. Throws Error if it does not fit.
  void apply(const SaveMark& save, std::string_view body);

 private:
  std::shared_ptr<LiveModel> live_;
  ServedParts served_;
  SaveMark save_;
  DeltaProgress progress_;
};

}  // namespace freshet
