#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "engine/formats/row.h"

namespace freshet {

// Cuts a line at each separator, and returns the number of cells. Returns 0 instead if they do not
// fit with Row::kSpareCells to spare, or if the line has a quote or a line break. Reads up to 64
// bytes past the line.
std::size_t split_plain(std::string_view line, char separator, std::span<Cell> cells);

}  // namespace freshet
