#pragma once

#include <exception>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "engine/support/json_text.h"
#include "freshet/job.h"
#include "job/cli/mpi_team.h"

namespace freshet::cli {

// This process's place among those that a launcher started. Without one, it is the only rank.
class Launch {
 public:
  // Starts MPI if there are several ranks.
  Launch();

  // The leading rank speaks for the job.
  [[nodiscard]] bool leads() const { return shard_.leads(); }

  // The next three are collective.

  // Job::open(), with the logger and the default threads of this rank. This must outlive the job.
  Job open(const Config& config, JobOptions options);
  // Runs the job until it ends, or until a signal to any rank. Returns whether it ended by itself.
  bool run(Job& job);
  // Ends the use of MPI. Returns what the summary says about the ranks.
  Json leave();

  // With several ranks, reports the error and ends them all. Alone, it returns.
  void end_all(const std::exception& error);

 private:
  void log_as_rank(LogLevel level, std::string_view message);
  void report_opening(bool in_step);
  void report_together(LogLevel level, const std::vector<std::string>& own, bool leader_has_spoken);

  std::unique_ptr<MpiTeam> team_;
  Shard shard_;

  // The ranks all open the same things, so their warnings are held to be compared.
  std::mutex mutex_;
  bool opening_ = true;
  std::vector<std::string> opening_warnings_;
};

}  // namespace freshet::cli
