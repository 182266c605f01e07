#pragma once

#include <memory>

#include "engine/model/model.h"

namespace freshet {

// A model of embeddings and layers, which takes one step for each batch.
std::unique_ptr<Model> make_network_model(const Settings& settings, Team* team);

}  // namespace freshet
