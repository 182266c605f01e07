#pragma once

#include <memory>

#include "engine/model/ftrl_learner.h"
#include "engine/model/model.h"

namespace freshet {

// A linear model with one weight a key, updated by FTRL after every example.
std::unique_ptr<Model> make_ftrl_model(const Settings& settings, Shard shard);

// What such a model saves, given the row of its bias and how far its schedule has come.
Tensors ftrl_tensors(const FtrlRow& bias, std::uint64_t examples = 0);

}  // namespace freshet
