#pragma once

// Checks on what a host hands to the embedding calls. Each throws a ConfigError that names the
// cause.

#include <cstddef>
#include <span>
#include <string_view>

#include "freshet/optimizer.h"

namespace freshet {

inline constexpr std::size_t kMaxEmbeddingWidth = 65'536;

void check_within(std::string_view name, double value, double low, double high);
void check_shape(std::string_view name, std::size_t size, std::size_t rows, std::size_t width);
void check_finite(std::string_view name, std::span<const float> values);
// That they divide this many members into bags.
void check_splits(std::span<const std::size_t> splits, std::size_t members);

void check_optimizer(const Optimizer& optimizer);
void check_initializer(const Initializer& initializer);

}  // namespace freshet
