#include "job/starting_point.h"

#include <fmt/format.h>

#include "engine/config/load_settings.h"
#include "job/restart.h"
#include "job/team_job.h"
#include "sinks/checkpoint/checkpoint.h"
#include "sinks/checkpoint/warm_start.h"
#include "sources/kafka/bookmark.h"

namespace freshet {
namespace {

using Origin = StartingPoint::Origin;

StartingPoint resume(const Checkpoint& checkpoint, Settings settings, const Logger& log,
                     ModelDir* dir, Team* team) {
  checkpoint.report_damage(log);
  const Manifest& manifest = checkpoint.manifest();
  const bool same_config = manifest.config == settings.stored_text;
  Restart restart;
  if (!same_config) {
    restart = plan_restart(load_settings(checkpoint.config().layers()), settings, manifest.tensors);
  }
  log(LogLevel::kInfo, fmt::format("resuming from {}, after {} examples",
                                   checkpoint.prefix().string(), manifest.progress.examples()));
  StartingPoint start{
      same_config && checkpoint.deltas() == 0 ? Origin::kCheckpoint : Origin::kAlteredCheckpoint,
      std::make_shared<LiveModel>(std::move(settings), &checkpoint, restart.conversion, team),
      manifest.progress};
  if (!shard_of(team).leads()) start.progress.held.reset(0);
  if (dir != nullptr) checkpoint.set_damage_aside(*dir, log);
  for (const std::string& change : restart.changes) log(LogLevel::kInfo, change);
  return start;
}

// Where the job that saved a model was to go on in this topic. Empty if that is not known.
Positions inherited_positions(const WarmStart& start, const std::string& topic) {
  Positions positions;
  if (const Progress* progress = start.progress()) {
    for (const auto& [stream, position] : progress->positions) {
      if (kafka::stream_partition(topic, stream)) positions[stream] = position;
    }
    return positions;
  }
  for (const auto& [partition, offset] : start.easyrec_offsets()) {
    positions[kafka::stream_name(topic, partition)].offset = offset;
  }
  return positions;
}

Progress start_warm(LiveModel& live, const JobOptions& options) {
  const Settings& settings = live.settings();
  const WarmStart start(settings.train.fine_tune_checkpoint);
  options.log(LogLevel::kInfo, "warm start from " + start.prefix().string());
  start.fill(settings, live.model(), options.log);
  Progress progress;
  if (const Progress* saved = start.progress()) {
    progress.header = saved->header;
    live.note_header(saved->header);
    if (const std::size_t held = saved->held.examples.size(); held > 0) {
      options.log(
          LogLevel::kWarning,
          fmt::format("warm start: the {} examples of its part-filled batch are left unlearned",
                      held));
    }
  }
  if (start.is_directory() && settings.kafka && !options.source) {
    progress.positions = inherited_positions(start, settings.kafka->topic);
    options.log(LogLevel::kInfo, progress.positions.empty()
                                     ? "warm start: it has no offsets for this topic"
                                     : "warm start: the topic is read on from its offsets");
  }
  return progress;
}

}  // namespace

StartingPoint find_starting_point(Settings settings, const JobOptions& options, ModelDir* dir,
                                  Team* team) {
  if (const auto checkpoint = open_latest_together(settings.model_dir, team)) {
    return resume(*checkpoint, std::move(settings), options.log, dir, team);
  }
  const auto live = std::make_shared<LiveModel>(std::move(settings), nullptr, std::nullopt, team);
  if (live->settings().train.fine_tune_checkpoint.empty()) return {Origin::kNothing, live};
  return {Origin::kWarmStart, live, start_warm(*live, options)};
}

}  // namespace freshet
