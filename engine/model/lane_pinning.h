#pragma once

#include "engine/model/conversion.h"

namespace freshet {

// Keeps one lane of the FTRL that tunes itself, which saved these tensors, as the plain FTRL of
// `settings`. Throws ConfigError if no lane has its rate, or if plain FTRL could not go on from it.
Conversion pin_lane(const Settings& settings, const Tensors& saved);

}  // namespace freshet
