#include "freshet/error.h"
#include "job/cli/mpi_team.h"

namespace freshet::cli {

std::unique_ptr<MpiTeam> start_mpi() {
  throw ConfigError(
      "the launcher started several ranks, but this program was built without MPI; build it with "
      "-Dmpi=enabled");
}

}  // namespace freshet::cli
