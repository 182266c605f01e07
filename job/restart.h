#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/config/settings.h"
#include "engine/model/conversion.h"

namespace freshet {

struct Restart {
  std::vector<std::string> changes;      // Those that take effect.
  std::optional<Conversion> conversion;  // If the kind of model changes.
};

// Compares the settings that a checkpoint was trained under with those that are to continue it.
// `saved` are its tensors. Throws ConfigError for a change that would drop or misread anything that
// has been learned.
Restart plan_restart(const Settings& before, const Settings& now, const Tensors& saved);

}  // namespace freshet
