#pragma once

#include <cstdint>
#include <span>

#include "freshet/optimizer.h"

namespace freshet {

// `seed` stands for both the model's seed and the table.
void initial_values(const Initializer& initializer, std::uint64_t seed, std::uint64_t key,
                    std::span<float> values);

}  // namespace freshet
