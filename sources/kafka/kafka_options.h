#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "engine/table/shard.h"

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

  // Passed to librdkafka. Secrets among the values (passwords, keys, tokens) appear in no message.
  KafkaProperties global_properties;
  KafkaProperties topic_properties;

  Shard shard;  // It reads the partitions whose numbers leave its rank, modulo the ranks.
  bool until_end = false;          // End at the offsets that were the topic's end on opening.
  bool skip_lost_offsets = false;  // Go on, rather than fail, when retention took unread records.

  // About how much the fetched, unread records of all partitions may take together.
  std::size_t prefetch_bytes = std::size_t{128} << 20;
  // How long opening waits for the brokers.
  std::chrono::milliseconds open_timeout{10'000};
  // How often the brokers are asked whether the topic has changed.
  std::chrono::milliseconds watch_interval{5'000};
};

}  // namespace freshet
