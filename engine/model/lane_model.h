#pragma once

#include <memory>

#include "engine/model/lanes.h"
#include "engine/model/model.h"

namespace freshet {

// The FTRL that tunes itself: a linear model at each of several rates, mixed by recent loss.
std::unique_ptr<Model> make_lane_model(const Settings& settings, Shard shard);

// From the tensors that such a model saved.
LaneRow lane_bias(const Tensors& tensors);

}  // namespace freshet
