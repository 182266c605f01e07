#pragma once

#include <chrono>
#include <memory>
#include <string_view>

#include "engine/team/team.h"

namespace freshet::cli {

// What one rank has spent on one kind of call.
struct Traffic {
  std::string_view kind;
  std::uint64_t calls = 0;
  std::uint64_t bytes = 0;  // That it gave to other ranks. An array to reduce counts once.
  double secs = 0;          // With the wait for slower ranks.
};

// The processes of one launch. Destroying it ends this one's use of MPI, and is collective.
class MpiTeam : public Team {
 public:
  [[nodiscard]] virtual std::vector<Traffic> traffic() const = 0;

  // For a rank that has failed, whatever call the others are in. Returns whether they all come here
  // in time. If so, they are in step again. If not, only abort() is left.
  virtual bool meet_after_failure(std::chrono::milliseconds patience) = 0;
  // Ends every rank, and the launcher with this status.
  [[noreturn]] virtual void abort(int status) = 0;
};

// Call it once at most. Throws ConfigError in a build without MPI.
std::unique_ptr<MpiTeam> start_mpi();

}  // namespace freshet::cli
