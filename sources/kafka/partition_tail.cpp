#include "sources/kafka/partition_tail.h"

#include <fmt/format.h>

#include <algorithm>

#include "freshet/error.h"
#include "sources/kafka/properties.h"
#include "sources/kafka/topic_state.h"

namespace freshet::kafka {
namespace {

constexpr std::int32_t kPartition = 0;
constexpr std::chrono::milliseconds kRequestWait{2000};

KafkaProperties tail_properties(const KafkaOptions& options) {
  KafkaProperties properties = consumer_properties(options, 1);
  std::erase_if(properties, [](const auto& property) { return property.first == "group.id"; });
  return properties;
}

}  // namespace

// Its errors carry their causes, so the client need not log.
PartitionTail::PartitionTail(const KafkaOptions& options)
    : name_(options.topic),
      client_(RD_KAFKA_CONSUMER, tail_properties(options),
              std::make_shared<Reporter>(nullptr, tail_properties(options))) {}

PartitionTail::~PartitionTail() { stop(); }

void PartitionTail::seek(std::int64_t time_ms) {
  stop();
  time_ms_ = std::max<std::int64_t>(time_ms, 0);
}

std::optional<std::string> PartitionTail::next(std::chrono::milliseconds max_wait) {
  if (!topic_) start();
  client_.poll();
  if (client_.take_error(RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN)) {
    fail(RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN);
  }
  Message message(rd_kafka_consume(topic_.get(), kPartition, static_cast<int>(max_wait.count())));
  if (!message || message->err == RD_KAFKA_RESP_ERR__PARTITION_EOF) return std::nullopt;
  if (const rd_kafka_resp_err_t error = message->err; error != RD_KAFKA_RESP_ERR_NO_ERROR) {
    message.reset();
    fail(error);
  }
  time_ms_ = std::max<std::int64_t>(rd_kafka_message_timestamp(message.get(), nullptr), 0);
  return std::string(std::string_view(static_cast<const char*>(message->payload), message->len));
}

void PartitionTail::start() {
  const auto offset_at = [&](std::int64_t time_ms) {
    const FoundOffsets found = find_offsets(client_, name_, {kPartition}, time_ms, kRequestWait);
    if (found.error != RD_KAFKA_RESP_ERR_NO_ERROR) fail(found.error);
    return found.offsets.front();
  };
  if (const TopicState state = describe_topic(client_, name_, kRequestWait); !state.ok()) {
    fail(state.error);
  }
  // The end is asked for first, so that no record slips in between the two answers.
  const std::int64_t end = offset_at(RD_KAFKA_OFFSET_END);
  const std::int64_t first = offset_at(time_ms_);
  client_.poll();
  client_.take_error(RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN);  // That is over.
  decltype(topic_) topic(rd_kafka_topic_new(client_.get(), name_.c_str(), nullptr));
  if (!topic || rd_kafka_consume_start(topic.get(), kPartition, first < 0 ? end : first) != 0) {
    fail(rd_kafka_last_error());
  }
  topic_ = std::move(topic);
}

void PartitionTail::stop() {
  if (topic_) rd_kafka_consume_stop(topic_.get(), kPartition);
  topic_.reset();
}

void PartitionTail::fail(rd_kafka_resp_err_t error) {
  stop();
  client_.poll();
  throw Error(fmt::format("cannot read Kafka topic '{}': {}", name_,
                          client_.refused() ? client_.cause() : rd_kafka_err2str(error)));
}

}  // namespace freshet::kafka
