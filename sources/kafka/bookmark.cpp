#include "sources/kafka/bookmark.h"

#include <fmt/compile.h>
#include <fmt/format.h>

#include <charconv>
#include <locale>
#include <sstream>

namespace freshet::kafka {
namespace {

constexpr std::string_view kUnknownCluster = "-";

}  // namespace

Position Bookmark::to_position() const {
  const std::string_view cluster = cluster_id.empty() ? kUnknownCluster : cluster_id;
  if (!last) return {offset, std::string(cluster)};
  return {offset,
          fmt::format(FMT_COMPILE("{} {} {} {}"), cluster, last->offset, last->time_ms, last->crc)};
}

Bookmark Bookmark::from_position(const Position& position) {
  Bookmark bookmark;
  bookmark.offset = position.offset;
  std::istringstream check(position.check);
  check.imbue(std::locale::classic());
  check >> bookmark.cluster_id;
  if (bookmark.cluster_id == kUnknownCluster) bookmark.cluster_id.clear();
  Fingerprint last;
  if (check >> last.offset >> last.time_ms >> last.crc && last.offset < position.offset) {
    bookmark.last = last;
  }
  return bookmark;
}

std::string stream_name(std::string_view topic, std::int32_t partition) {
  return fmt::format("kafka:{}:{}", topic, partition);
}

std::optional<std::int32_t> stream_partition(std::string_view topic, std::string_view stream) {
  const std::string prefix = fmt::format("kafka:{}:", topic);
  if (!stream.starts_with(prefix)) return std::nullopt;
  const char* const end = stream.data() + stream.size();
  std::int32_t partition = 0;
  const auto [stop, error] = std::from_chars(stream.data() + prefix.size(), end, partition);
  if (error != std::errc() || stop != end || partition < 0) return std::nullopt;
  return partition;
}

}  // namespace freshet::kafka
