#include "sources/kafka/topic_state.h"

#include <numeric>
#include <span>

namespace freshet::kafka {
namespace {

bool is_denial(rd_kafka_resp_err_t error) {
  return error == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ||
         error == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
         error == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION;
}

std::string cluster_id(const Client& client) {
  char* const text = rd_kafka_clusterid(client.get(), 0);
  if (text == nullptr) return {};
  std::string id = text;
  rd_kafka_mem_free(client.get(), text);
  return id;
}

}  // namespace

TopicState describe_topic(const Client& client, const std::string& topic,
                          std::chrono::milliseconds timeout) {
  TopicState state;
  const Handle<rd_kafka_topic_t, rd_kafka_topic_destroy> handle(
      rd_kafka_topic_new(client.get(), topic.c_str(), nullptr));
  if (!handle) {
    state.error = RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION;
    state.denied = true;
    return state;
  }
  const rd_kafka_metadata_t* answer = nullptr;
  state.error =
      rd_kafka_metadata(client.get(), 0, handle.get(), &answer, static_cast<int>(timeout.count()));
  if (!state.ok()) return state;
  const Handle<const rd_kafka_metadata_t, rd_kafka_metadata_destroy> metadata(answer);
  if (metadata->topic_cnt != 1) {
    state.error = RD_KAFKA_RESP_ERR__BAD_MSG;
    return state;
  }

  const rd_kafka_metadata_topic_t& found = *metadata->topics;
  state.error = found.err;
  state.denied = is_denial(found.err);
  state.cluster_id = cluster_id(client);
  state.leaders.assign(found.partition_cnt, -1);
  for (const auto& partition : std::span(found.partitions, found.partition_cnt)) {
    if (partition.id >= 0 && partition.id < found.partition_cnt) {
      state.leaders[partition.id] = partition.leader;
    }
  }
  if (state.ok() && state.leaders.empty()) state.error = RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE;
  return state;
}

TopicState survey_topic(const Client& client, const std::string& topic,
                        std::chrono::milliseconds timeout) {
  TopicState state = describe_topic(client, topic, timeout);
  if (!state.ok()) return state;
  // rd_kafka_query_watermark_offsets would be shorter, but in 2.0.2 it ignores its timeout.
  const std::vector<std::int32_t> partitions = all_partitions(state);
  const auto begins = find_offsets(client, topic, partitions, RD_KAFKA_OFFSET_BEGINNING, timeout);
  state.error = begins.error;
  if (!state.ok()) return state;
  const auto ends = find_offsets(client, topic, partitions, RD_KAFKA_OFFSET_END, timeout);
  state.error = ends.error;
  if (!state.ok()) return state;
  for (const std::int32_t partition : partitions) {
    state.bounds.push_back({begins.offsets[partition], ends.offsets[partition]});
    if (begins.offsets[partition] < 0 || ends.offsets[partition] < 0) {
      state.error = RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE;
    }
  }
  return state;
}

FoundOffsets find_offsets(const Client& client, const std::string& topic,
                          const std::vector<std::int32_t>& partitions, std::int64_t time_ms,
                          std::chrono::milliseconds timeout) {
  const PartitionList list(rd_kafka_topic_partition_list_new(static_cast<int>(partitions.size())));
  for (const std::int32_t partition : partitions) {
    rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), partition)->offset = time_ms;
  }
  FoundOffsets found;
  found.error =
      rd_kafka_offsets_for_times(client.get(), list.get(), static_cast<int>(timeout.count()));
  for (const auto& entry : std::span(list->elems, list->cnt)) {
    if (found.error == RD_KAFKA_RESP_ERR_NO_ERROR) found.error = entry.err;
    found.offsets.push_back(entry.offset);
  }
  return found;
}

std::vector<std::int32_t> all_partitions(const TopicState& state) {
  std::vector<std::int32_t> partitions(state.leaders.size());
  std::iota(partitions.begin(), partitions.end(), 0);
  return partitions;
}

std::vector<std::int32_t> own_partitions(const TopicState& state, Shard shard) {
  std::vector<std::int32_t> partitions = all_partitions(state);
  std::erase_if(partitions,
                [&](std::size_t partition) { return partition % shard.ranks != shard.rank; });
  return partitions;
}

}  // namespace freshet::kafka
