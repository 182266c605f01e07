#pragma once

#include <memory>

#include "engine/model/model.h"

namespace freshet {

// A linear model with one weight a key, updated by FTRL after every example.
std::unique_ptr<Model> make_ftrl_model(const Settings& settings);

}  // namespace freshet
