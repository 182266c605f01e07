#include "job/cli/launch.h"

#include <fmt/format.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdlib>
#include <set>

#include "engine/config/load_settings.h"
#include "engine/pipeline/pipeline.h"
#include "engine/team/parcel.h"
#include "job/cli/console.h"
#include "job/cli/listening.h"
#include "job/team_job.h"

namespace freshet::cli {
namespace {

using namespace std::chrono_literals;

constexpr auto kLogInterval = 10s;
// How long a rank that has failed waits to see if all the others fail too.
constexpr auto kFailurePatience = 1s;

// As Open MPI's mpirun, a PMI launcher or Slurm's srun gives it. Slurm's SLURM_NTASKS would not do:
// a batch script has that too.
std::size_t launched_ranks() {
  for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const char* value = secure_getenv(name)) return std::strtoul(value, nullptr, 10);
  }
  return 1;
}

// Ranks that may run on the same cores of the same host divide them.
int share_of_cores(Team& team) {
  std::array<char, HOST_NAME_MAX + 1> host{};
  gethostname(host.data(), HOST_NAME_MAX);
  cpu_set_t cores{};
  sched_getaffinity(0, sizeof cores, &cores);
  ParcelWriter place;
  place.put(host);
  place.put(cores);
  const auto sharers = std::ranges::count(team.gather_all(place.bytes()), place.bytes());
  return std::clamp(CPU_COUNT(&cores) / static_cast<int>(sharers), 1, kMaxDefaultThreads);
}

void check_same_job(Team& team, const Config& config, const JobOptions& options) {
  const std::string own =
      fmt::format("{} {}", options.until_end, load_settings(config.layers()).stored_text);
  if (team.any(team.broadcast(own) != own)) {
    throw ConfigError("the ranks were given different configs or options");
  }
}

std::string from_rank(std::size_t rank, std::string_view message) {
  return rank == 0 ? std::string(message) : fmt::format("rank {}: {}", rank, message);
}

}  // namespace

Launch::Launch() {
  const std::size_t ranks = launched_ranks();
  if (ranks <= 1) return;
  team_ = start_mpi();
  shard_ = team_->shard();
  if (shard_.ranks != ranks) {
    throw ConfigError(
        fmt::format("the launcher started {} ranks, but MPI finds {}; use Open MPI's mpirun, or "
                    "srun --mpi=pmix",
                    ranks, shard_.ranks));
  }
}

Job Launch::open(const Config& config, JobOptions options) {
  options.log = log;
  if (!team_) return Job::open(config, std::move(options));
  options.log = std::bind_front(&Launch::log_as_rank, this);
  check_same_job(*team_, config, options);
  const int cores = share_of_cores(*team_);
  if (options.threads == 0) options.threads = cores;
  Job job = open_team_job(config, std::move(options), team_.get());
  report_opening(/*in_step=*/true);
  return job;
}

bool Launch::run(Job& job) {
  job.start();
  announce(job.http_address());
  const bool ended = leads() ? watch(job, kLogInterval) : watch_silently(job);
  return team_ ? !team_->any(!ended || stop_was_signalled()) : ended;
}

Json Launch::leave() {
  Json json = Json::object();
  if (!team_) return json;
  json["ranks"] = shard_.ranks;
  for (const Traffic& own : team_->traffic()) {
    std::array totals{static_cast<double>(own.bytes), own.secs};
    team_->sum(totals);
    json["traffic"][std::string(own.kind)] = {
        {"calls", own.calls},
        {"bytes", static_cast<std::uint64_t>(totals[0])},
        {"secs", totals[1] / static_cast<double>(shard_.ranks)}};
  }
  team_.reset();
  return json;
}

void Launch::end_all(const std::exception& error) {
  if (!team_) return;
  const bool all_failed = team_->meet_after_failure(kFailurePatience);
  report_opening(all_failed);
  if (!all_failed) {
    log(LogLevel::kError, from_rank(shard_.rank, error.what()));
    team_->abort(exit_status(error));
  }
  report_together(LogLevel::kError, {error.what()}, /*leader_has_spoken=*/false);
  std::array<std::int64_t, 1> status{exit_status(error)};
  team_->max(status);
  team_.reset();
  std::_Exit(static_cast<int>(status.front()));
}

void Launch::log_as_rank(LogLevel level, std::string_view message) {
  const std::scoped_lock lock(mutex_);
  const bool held = opening_ && level == LogLevel::kWarning;
  if (held) opening_warnings_.emplace_back(message);
  if (leads() || (level != LogLevel::kInfo && !held)) log(level, from_rank(shard_.rank, message));
}

void Launch::report_opening(bool in_step) {
  std::unique_lock lock(mutex_);
  opening_ = false;
  const std::vector<std::string> warnings = std::exchange(opening_warnings_, {});
  lock.unlock();
  if (in_step) return report_together(LogLevel::kWarning, warnings, /*leader_has_spoken=*/true);
  if (leads()) return;
  for (const std::string& warning : warnings) log_as_rank(LogLevel::kWarning, warning);
}

// The leading rank prints each distinct message once, under the first rank that has it.
void Launch::report_together(LogLevel level, const std::vector<std::string>& own,
                             bool leader_has_spoken) {
  ParcelWriter parcel;
  for (const std::string& message : own) parcel.put_all(message);
  const std::vector<std::string> parts = team_->gather(parcel.bytes());
  std::set<std::string> said;
  for (std::size_t rank = 0; rank < parts.size(); ++rank) {
    for (ParcelReader reader(parts[rank]); !reader.empty();) {
      const auto [message, is_new] = said.insert(reader.take_all<std::string>());
      if (is_new && (rank > 0 || !leader_has_spoken)) log(level, from_rank(rank, *message));
    }
  }
}

}  // namespace freshet::cli
