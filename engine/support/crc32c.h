#pragma once

#include <cstdint>
#include <string_view>

namespace freshet {

// The CRC-32C of the bytes that gave `previous`, followed by `bytes`.
std::uint32_t crc32c(std::string_view bytes, std::uint32_t previous = 0);

// The form in which TensorFlow's files store a CRC.
constexpr std::uint32_t mask_crc(std::uint32_t crc) {
  return ((crc >> 15) | (crc << 17)) + 0xA282EAD8U;
}

}  // namespace freshet
