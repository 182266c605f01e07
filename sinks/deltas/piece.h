#pragma once

// The messages that a trainer sends to its followers. docs/checkpoints.md has their layout.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "sinks/checkpoint/save_mark.h"

namespace freshet {

inline constexpr std::size_t kMaxPieceBytes = std::size_t{512} << 10;
inline constexpr std::size_t kPieceHeaderBytes = 52;
// Each piece of a delta but its last has this much of the body.
inline constexpr std::size_t kPayloadBytes = kMaxPieceBytes - kPieceHeaderBytes;

// A part of a delta's body, or with a count of 0 a heartbeat.
struct Piece {
  SaveMark save;           // The trainer's newest durable save, and the time of sending.
  std::uint64_t base = 0;  // The number of the save that the delta applies to.
  std::uint32_t index = 0;
  std::uint32_t count = 0;
  std::string_view payload{};

  [[nodiscard]] bool is_heartbeat() const { return count == 0; }
  bool operator==(const Piece&) const = default;
};

std::string encode_piece(const Piece& piece);
// The payload is a view of `bytes`. Throws Error if they are damaged, or of another format.
Piece decode_piece(std::string_view bytes);

// Joins the pieces of a delta. One that misses a piece is dropped.
class DeltaAssembler {
 public:
  // Returns the body, if this piece makes it whole.
  std::optional<std::string> add(const Piece& piece);
  void clear();

 private:
  Piece expected_;  // Without its payload.
  std::string body_;
};

}  // namespace freshet
