#include "job/replica/model_copy.h"

#include <algorithm>

#include "freshet/error.h"
#include "job/restart.h"
#include "job/totals.h"
#include "sinks/checkpoint/checkpoint.h"

namespace freshet {
namespace {

Settings settings_to_follow(const Checkpoint& checkpoint, const std::string& model_dir,
                            std::span<const std::string> overrides) {
  Config config = checkpoint.config().set_model_dir(model_dir);
  Settings settings = load_settings(config.layers());
  if (!overrides.empty()) {
    for (const std::string& text : overrides) config.merge(text);
    Settings trained = std::exchange(settings, load_settings(config.layers()));
    if (plan_restart(trained, settings, checkpoint.manifest().tensors).conversion ||
        !std::ranges::equal(trained.tables, settings.tables, {}, &TableSettings::name,
                            &TableSettings::name)) {
      throw ConfigError("a follower cannot change the trainer's features or optimizer");
    }
    settings.tables = std::move(trained.tables);
    settings.model = std::move(trained.model);
  }
  // The trainer admits keys, and tells of each that it evicts other than by steps_to_live.
  for (TableSettings& table : settings.tables) {
    table.bloom_keys = 0;
    table.l2_weight_threshold = 0;
  }
  return settings;
}

}  // namespace

ModelCopy::ModelCopy(const Checkpoint& checkpoint, const std::string& model_dir,
                     std::span<const std::string> overrides)
    : live_(std::make_shared<LiveModel>(settings_to_follow(checkpoint, model_dir, overrides),
                                        nullptr)),
      served_(settings(), live_->model()),
      save_(checkpoint.manifest().mark) {
  checkpoint.restore_admitted(settings(), live_->model());
  const Progress& progress = checkpoint.manifest().progress;
  progress_ = {progress.examples(), progress.clock.now_ms, progress.header};
  live_->note_header(progress_.header);
}

Metrics ModelCopy::metrics() const {
  Metrics metrics;
  report_totals({}, *live_, metrics);
  metrics.displaced_keys = 0;  // A delta does not say why a key went.
  metrics.examples = progress_.examples;
  metrics.stream_time_ms = progress_.stream_time_ms;
  return metrics;
}

void ModelCopy::apply(const SaveMark& save, std::string_view body) {
  DeltaProgress progress = apply_delta(served_, body, live_->model());
  if (progress.header != progress_.header) live_->note_header(progress.header);
  progress_ = std::move(progress);
  save_ = save;
}

}  // namespace freshet
