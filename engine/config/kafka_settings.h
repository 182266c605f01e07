#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace freshet {

// For librdkafka. Of two with one name, the later wins.
using KafkaProperties = std::vector<std::pair<std::string, std::string>>;

struct KafkaSettings {
  std::string servers;  // Comma-separated host:port pairs.
  std::string topic;
  KafkaProperties properties;  // Secrets among them (passwords, keys, tokens) appear in no message.

  // The rest is for an input.
  std::string group;  // Offsets are committed to it, for lag monitors. Empty: nothing is committed.
  // Where to start when the checkpoint does not know the topic. At most one is set; a partition
  // that neither covers starts at its earliest record.
  std::map<std::int32_t, std::int64_t> start_offsets;
  std::optional<std::int64_t> start_time_ms;
  bool skip_lost_offsets = false;  // Go on, rather than fail, when retention took unread records.
};

inline bool same_topic(const std::optional<KafkaSettings>& left,
                       const std::optional<KafkaSettings>& right) {
  return left && right && left->servers == right->servers && left->topic == right->topic;
}

}  // namespace freshet
