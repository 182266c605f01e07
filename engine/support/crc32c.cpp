#include "engine/support/crc32c.h"

#include <isa-l/crc.h>

namespace freshet {

std::uint32_t crc32c(std::string_view bytes, std::uint32_t previous) {
  constexpr std::size_t kMaxPiece = std::size_t{1} << 30;  // ISA-L takes the length as an int.
  std::uint32_t state = ~previous;
  while (!bytes.empty()) {
    const std::string_view piece = bytes.substr(0, kMaxPiece);
    auto* data = reinterpret_cast<unsigned char*>(const_cast<char*>(piece.data()));
    state = crc32_iscsi(data, static_cast<int>(piece.size()), state);
    bytes.remove_prefix(piece.size());
  }
  return ~state;
}

}  // namespace freshet
