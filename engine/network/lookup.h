#pragma once

#include <cstdint>
#include <vector>

#include "engine/network/matrix.h"

namespace freshet {

// The distinct keys that a batch asks of one table or scattered variable, and their rows. The
// network fills in the keys and the gradients, and whoever keeps the rows fills in the values.
struct Lookup {
  std::vector<std::uint64_t> keys;
  std::vector<std::uint32_t> counts;  // How often each occurs.
  std::vector<Signal> columns;        // With a row for each key.
};

}  // namespace freshet
