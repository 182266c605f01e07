#pragma once

#include <cstddef>
#include <functional>

#include "engine/team/team.h"

namespace freshet::testing {

// Runs `work` on a thread for each rank of a team, and waits for all. As under a launcher, a rank
// that throws ends the others, at their next collective call. Its exception is then rethrown.
void run_team(std::size_t ranks, const std::function<void(Team&)>& work);

}  // namespace freshet::testing
