#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

namespace freshet {

// find_separators() may write this far past the offsets that it reports.
inline constexpr std::size_t kScanSlack = 80;

// Writes the offset of each separator, and returns their number. Returns ends.size() instead if
// they may not fit, or if the line has a quote or a line break. Reads up to 63 bytes past the line.
std::size_t find_separators(std::string_view line, char separator, std::span<std::uint32_t> ends);

}  // namespace freshet
