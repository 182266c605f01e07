#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "engine/formats/row.h"

namespace freshet {

// split_plain() needs room for this many cells more than it finds.
inline constexpr std::size_t kSpareCells = 80;

// Cuts a line at each separator, and returns the number of cells. Returns 0 instead if they do not
// fit, or if the line has a quote or a line break. Reads up to 64 bytes past the line.
std::size_t split_plain(std::string_view line, char separator, std::span<Cell> cells);

}  // namespace freshet
