#include "sinks/deltas/piece.h"

#include <fmt/core.h>

#include <utility>

#include "engine/support/crc32c.h"
#include "sinks/deltas/bytes.h"

namespace freshet {
namespace {

constexpr std::string_view kMagic = "FRDL";
constexpr std::uint32_t kWireVersion = 1;

}  // namespace

std::string encode_piece(const Piece& piece) {
  std::string fields;
  put_numbers(fields, piece.index, piece.count, piece.save.run, piece.save.number, piece.base,
              piece.save.time_ms);
  std::string bytes(kMagic);
  put_numbers(bytes, kWireVersion, crc32c(piece.payload, crc32c(fields)));
  bytes.append(fields).append(piece.payload);
  return bytes;
}

Piece decode_piece(std::string_view bytes) {
  if (take_bytes(bytes, kMagic.size()) != kMagic) throw Error("a message is not a delta");
  if (const auto version = take_number<std::uint32_t>(bytes); version != kWireVersion) {
    throw Error(fmt::format("a delta has format version {}, and this Freshet reads {}", version,
                            kWireVersion));
  }
  const auto checksum = take_number<std::uint32_t>(bytes);
  if (checksum != crc32c(bytes)) throw Error("a delta fails its checksum");
  Piece piece;
  piece.index = take_number<std::uint32_t>(bytes);
  piece.count = take_number<std::uint32_t>(bytes);
  piece.save.run = take_number<std::uint64_t>(bytes);
  piece.save.number = take_number<std::uint64_t>(bytes);
  piece.base = take_number<std::uint64_t>(bytes);
  piece.save.time_ms = take_number<std::int64_t>(bytes);
  piece.payload = bytes;
  return piece;
}

std::optional<std::string> DeltaAssembler::add(const Piece& piece) {
  Piece header = piece;
  header.payload = {};
  if (piece.index == 0) {
    clear();
  } else if (header != expected_) {
    return std::nullopt;
  }
  body_ += piece.payload;
  expected_ = header;
  if (++expected_.index != piece.count) return std::nullopt;
  expected_ = {};
  return std::exchange(body_, {});
}

void DeltaAssembler::clear() {
  expected_ = {};
  std::string().swap(body_);
}

}  // namespace freshet
