#pragma once

#include <memory>

#include "engine/model/model.h"

namespace freshet {

// A linear model that SDCA keeps near the optimum of a window of recent examples.
std::unique_ptr<Model> make_sdca_model(const Settings& settings, Team* team);

}  // namespace freshet
