#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "freshet/source.h"

namespace freshet::kafka {

// Identifies a record. A topic that was recreated has another one at the same offset.
struct Fingerprint {
  std::int64_t offset = 0;
  std::int64_t time_ms = 0;
  std::uint32_t crc = 0;

  bool operator==(const Fingerprint&) const = default;
};

// How far a partition has been read, and of which log.
struct Bookmark {
  std::int64_t offset = 0;          // The next one to read.
  std::string cluster_id;           // Empty if unknown.
  std::optional<Fingerprint> last;  // Of the last record that was handed over.

  // The check is "CLUSTER" or "CLUSTER OFFSET TIME_MS CRC32C", with "-" for an unknown cluster.
  [[nodiscard]] Position to_position() const;
  // What the check does not give in that form is left unknown.
  static Bookmark from_position(const Position& position);
};

// "kafka:TOPIC:PARTITION".
std::string stream_name(std::string_view topic, std::int32_t partition);
// The partition of `topic` that the stream is, if it is one.
std::optional<std::int32_t> stream_partition(std::string_view topic, std::string_view stream);

}  // namespace freshet::kafka
