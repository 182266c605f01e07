#include "sinks/deltas/piece.h"

#include <fmt/core.h>

#include <utility>

#include "engine/support/bytes.h"
#include "engine/support/crc32c.h"

namespace freshet {
namespace {

constexpr std::string_view kMagic = "FRDL";
constexpr std::uint32_t kWireVersion = 1;

}  // namespace

std::string encode_piece(const Piece& piece) {
  std::string fields;
  put_values(fields, piece.index, piece.count, piece.save.run, piece.save.number, piece.base,
             piece.save.time_ms);
  std::string bytes(kMagic);
  put_values(bytes, kWireVersion, crc32c(piece.payload, crc32c(fields)));
  bytes.append(fields).append(piece.payload);
  return bytes;
}

Piece decode_piece(std::string_view bytes) {
  ByteReader reader(bytes, "a delta");
  if (reader.take_bytes(kMagic.size()) != kMagic) throw Error("a message is not a delta");
  if (const auto version = reader.take<std::uint32_t>(); version != kWireVersion) {
    throw Error(fmt::format("a delta has format version {}, and this Freshet reads {}", version,
                            kWireVersion));
  }
  const auto checksum = reader.take<std::uint32_t>();
  if (checksum != crc32c(reader.rest())) throw Error("a delta fails its checksum");
  Piece piece;
  piece.index = reader.take<std::uint32_t>();
  piece.count = reader.take<std::uint32_t>();
  piece.save.run = reader.take<std::uint64_t>();
  piece.save.number = reader.take<std::uint64_t>();
  piece.base = reader.take<std::uint64_t>();
  piece.save.time_ms = reader.take<std::int64_t>();
  piece.payload = reader.rest();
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
