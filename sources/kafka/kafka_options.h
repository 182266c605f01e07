#pragma once

#include <chrono>
#include <cstddef>

#include "engine/config/kafka_settings.h"
#include "engine/table/shard.h"

namespace freshet {

// What a reader needs besides the config.
struct KafkaOptions : KafkaSettings {
  Shard shard{};  // It reads the partitions whose numbers leave its rank, modulo the ranks.
  bool until_end = false;  // End at the offsets that were the topic's end on opening.

  // About how much the fetched, unread records of all partitions may take together.
  std::size_t prefetch_bytes = std::size_t{128} << 20;
  // How long opening waits for the brokers.
  std::chrono::milliseconds open_timeout{10'000};
  // How often the brokers are asked whether the topic has changed.
  std::chrono::milliseconds watch_interval{5'000};
};

}  // namespace freshet
