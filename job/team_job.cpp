#include "job/team_job.h"

#include <fmt/format.h>

#include <filesystem>

#include "engine/team/lockstep.h"
#include "sources/file/file_list.h"
#include "sources/file/input_buffer.h"
#include "sources/share_source.h"

namespace freshet {
namespace {

// Those that each rank has a part of.
template <class Visit>
void for_each_count(Metrics& metrics, Visit visit) {
  for (std::uint64_t* count : {&metrics.keys, &metrics.waiting_keys, &metrics.evicted_keys,
                               &metrics.displaced_keys, &metrics.table_bytes}) {
    visit(*count);
  }
  for (Metrics::Table& table : metrics.tables) {
    for (std::uint64_t* count : {&table.keys, &table.waiting_keys, &table.evicted_keys})
      visit(*count);
  }
}

}  // namespace

void check_fit_for_team(const Settings& settings, std::size_t ranks) {
  if (ranks > kKeyBuckets)
    throw ConfigError(fmt::format("a job has at most {} ranks", kKeyBuckets));
  team_batch_size(settings, ranks);
  if (!settings.delta_dir.empty() || settings.delta_kafka) {
    throw ConfigError(
        "several ranks cannot publish to incr_save_config's fs or kafka; leave those out, and "
        "followers read the deltas in model_dir");
  }
  if (settings.kafka) return;
  for (const std::string& path : list_files(settings.input_path)) {
    if (path == "-" || !std::filesystem::is_regular_file(path)) {
      throw ConfigError("several ranks cannot share the pipe " + display_name(path) +
                        "; give them files or a Kafka topic");
    }
  }
}

std::optional<Checkpoint> open_latest_together(const std::string& model_dir, Team* team) {
  std::optional<Checkpoint> latest;
  if (shard_of(team).leads()) latest = Checkpoint::open_latest(model_dir, shard_of(team));
  if (team == nullptr) return latest;
  const std::string name = team->broadcast(latest ? latest->prefix().filename().string() : "");
  if (!latest && !name.empty())
    latest = Checkpoint::open(std::filesystem::path(model_dir) / name, team->shard());
  return latest;
}

std::unique_ptr<Source> make_team_input(std::shared_ptr<Source> input, const Settings& settings,
                                        Shard shard) {
  const std::size_t batch = team_batch_size(settings, shard.ranks);
  if (settings.kafka) return make_share_source(std::move(input), shard.share_of(batch), Shard());
  return make_share_source(std::move(input), batch, shard);
}

void gather_metrics(Team& team, const Source& source, Metrics& metrics) {
  ParcelWriter own;
  for_each_count(metrics, [&](std::uint64_t& count) { own.put(std::exchange(count, 0)); });
  const SourceStatus status = source.status();
  own.put_all(status.problem);
  for (const auto& [partition, lag] : status.lag_by_partition) {
    own.put(partition);
    own.put(lag);
  }

  const std::vector<std::string> parts = team.gather(own.bytes());
  std::string problem;
  for (std::size_t rank = 0; rank < parts.size(); ++rank) {
    ParcelReader part(parts[rank]);
    for_each_count(metrics, [&](std::uint64_t& count) { count += part.take<std::uint64_t>(); });
    if (const auto its = part.take_all<std::string>(); problem.empty() && !its.empty()) {
      problem = fmt::format("rank {}: {}", rank, its);
    }
    while (!part.empty()) {
      std::int64_t& lag = metrics.lag_by_partition[part.take<std::int32_t>()];
      lag = part.take<std::int64_t>();
      metrics.lag = metrics.lag.value_or(0) + lag;
    }
  }
  if (!problem.empty()) metrics.health = problem;
}

}  // namespace freshet
