#pragma once

#include <memory>

#include "engine/model/model.h"

namespace freshet {

// A linear model whose rows lie on several ranks. Each rank learns the whole batch, one example
// after another, on copies of its rows. Steps on a batch's summed gradients would be far worse
// where a key comes in bursts.
std::unique_ptr<Model> make_team_linear_model(const Settings& settings, Team& team);

}  // namespace freshet
