#pragma once

#include <functional>
#include <span>
#include <vector>

#include "engine/model/model.h"

namespace freshet {

// Lets a model start from what another kind of model saved.
struct Conversion {
  std::size_t saved_row_floats;
  // Turns saved rows into the model's. Throws ConfigError if that would spoil them.
  std::function<std::vector<float>(TableId, std::span<const float>)> convert_rows;
  Tensors tensors;  // In place of the saved ones.
};

}  // namespace freshet
