#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include "engine/table/shard.h"
#include "sources/kafka/client.h"

namespace freshet::kafka {

// The offsets that a partition holds: from `begin` up to, but without, `end`.
struct Bounds {
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

// What the brokers say about a topic. The vectors are indexed by partition.
struct TopicState {
  rd_kafka_resp_err_t error = RD_KAFKA_RESP_ERR_NO_ERROR;
  bool denied = false;  // The error is a definite answer: no such topic, or no access to it.
  std::string cluster_id;
  std::vector<std::int32_t> leaders;
  std::vector<Bounds> bounds;

  [[nodiscard]] bool ok() const { return error == RD_KAFKA_RESP_ERR_NO_ERROR; }
};

// These block, and any thread may call them. `timeout` applies to each request.

// Fills in everything but the bounds, with one request.
TopicState describe_topic(const Client& client, const std::string& topic,
                          std::chrono::milliseconds timeout);

// Fills in everything, with three.
TopicState survey_topic(const Client& client, const std::string& topic,
                        std::chrono::milliseconds timeout);

struct FoundOffsets {
  rd_kafka_resp_err_t error = RD_KAFKA_RESP_ERR_NO_ERROR;
  std::vector<std::int64_t> offsets;  // Negative where no record is that late.
};

// For each partition, the first offset at or after `time_ms`, which may also be
// RD_KAFKA_OFFSET_BEGINNING or RD_KAFKA_OFFSET_END.
FoundOffsets find_offsets(const Client& client, const std::string& topic,
                          const std::vector<std::int32_t>& partitions, std::int64_t time_ms,
                          std::chrono::milliseconds timeout);

// 0, 1, ... for each partition of the topic.
std::vector<std::int32_t> all_partitions(const TopicState& state);
// Those of them that the shard reads: they are dealt to the ranks in turn.
std::vector<std::int32_t> own_partitions(const TopicState& state, Shard shard);

}  // namespace freshet::kafka
