#pragma once

#include <string>
#include <vector>

#include "engine/config/settings.h"

namespace freshet {

// Compares the settings that a checkpoint was trained under with those that are to continue it.
// Returns the changes that take effect. Throws ConfigError for one that would drop or misread
// anything that has been learned.
std::vector<std::string> check_restart(const Settings& before, const Settings& now);

}  // namespace freshet
