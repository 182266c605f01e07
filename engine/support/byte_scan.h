#pragma once

#include <cstdint>
#include <string_view>

namespace freshet {

// A bit for each of the first 64 bytes of `text` that is one of `wanted`.
std::uint64_t find_bytes(std::string_view text, std::string_view wanted);

}  // namespace freshet
