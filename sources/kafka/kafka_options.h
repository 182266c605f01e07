#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace freshet {

using KafkaProperties = std::vector<std::pair<std::string, std::string>>;

struct KafkaOptions {
  std::string servers;  // Comma-separated host:port pairs.
  std::string topic;
  std::string group;  // Offsets are committed to it, for lag monitors. Empty: nothing is committed.

  // Where to start when the checkpoint does not know the topic. At most one is set; a partition
  // that neither covers starts at its earliest record.
  std::map<std::int32_t, std::int64_t> start_offsets;
  std::optional<std::int64_t> start_time_ms;

  // Passed to librdkafka. The values may be secrets, and appear in no message.
  KafkaProperties global_properties;
  KafkaProperties topic_properties;

  bool until_end = false;          // End at the offsets that were the topic's end on opening.
  bool skip_lost_offsets = false;  // Go on, rather than fail, when retention took unread records.
};

}  // namespace freshet
