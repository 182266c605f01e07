#include "tests/kafka/admin.h"

#include <chrono>
#include <span>
#include <thread>

#include "freshet/error.h"
#include "sources/kafka/topic_state.h"

namespace freshet::testing {
namespace {

using kafka::Handle;

constexpr int kTimeoutMs = 30'000;

void check(rd_kafka_resp_err_t error) {
  if (error != RD_KAFKA_RESP_ERR_NO_ERROR) {
    throw Error(std::string("the broker refused a change: ") + rd_kafka_err2str(error));
  }
}

template <typename Result>
void check_topics(const Result* result,
                  const rd_kafka_topic_result_t** (*topics_of)(const Result*, std::size_t*)) {
  std::size_t count = 0;
  const rd_kafka_topic_result_t** topics = topics_of(result, &count);
  for (const auto* topic : std::span(topics, count)) check(rd_kafka_topic_result_error(topic));
}

}  // namespace

KafkaAdmin::KafkaAdmin(const std::string& servers)
    : client_(RD_KAFKA_CONSUMER, {{"bootstrap.servers", servers}}, silent_reporter()),
      results_(rd_kafka_queue_new(client_.get())) {}

void KafkaAdmin::create_topic(const std::string& topic, int partitions) {
  const Handle<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> request(
      rd_kafka_NewTopic_new(topic.c_str(), partitions, 1, nullptr, 0));
  if (!request) check(RD_KAFKA_RESP_ERR_INVALID_PARTITIONS);
  auto* requests = request.get();
  rd_kafka_CreateTopics(client_.get(), &requests, 1, nullptr, results_.get());
  check_topics(take_result().get(), rd_kafka_CreateTopics_result_topics);
  await_partitions(topic, partitions);
}

void KafkaAdmin::delete_topic(const std::string& topic) {
  const Handle<rd_kafka_DeleteTopic_t, rd_kafka_DeleteTopic_destroy> request(
      rd_kafka_DeleteTopic_new(topic.c_str()));
  auto* requests = request.get();
  rd_kafka_DeleteTopics(client_.get(), &requests, 1, nullptr, results_.get());
  check_topics(take_result().get(), rd_kafka_DeleteTopics_result_topics);
  await_partitions(topic, 0);
}

void KafkaAdmin::grow_topic(const std::string& topic, int partitions) {
  const Handle<rd_kafka_NewPartitions_t, rd_kafka_NewPartitions_destroy> request(
      rd_kafka_NewPartitions_new(topic.c_str(), partitions, nullptr, 0));
  auto* requests = request.get();
  rd_kafka_CreatePartitions(client_.get(), &requests, 1, nullptr, results_.get());
  check_topics(take_result().get(), rd_kafka_CreatePartitions_result_topics);
  await_partitions(topic, partitions);
}

void KafkaAdmin::delete_records(const std::string& topic, std::int32_t partition,
                                std::int64_t offset) {
  const kafka::PartitionList list(rd_kafka_topic_partition_list_new(1));
  rd_kafka_topic_partition_list_add(list.get(), topic.c_str(), partition)->offset = offset;
  const Handle<rd_kafka_DeleteRecords_t, rd_kafka_DeleteRecords_destroy> request(
      rd_kafka_DeleteRecords_new(list.get()));
  auto* requests = request.get();
  rd_kafka_DeleteRecords(client_.get(), &requests, 1, nullptr, results_.get());
  const Event result = take_result();
  check(rd_kafka_DeleteRecords_result_offsets(result.get())->elems->err);
}

KafkaAdmin::Event KafkaAdmin::take_result() {
  Event result(rd_kafka_queue_poll(results_.get(), kTimeoutMs));
  check(result ? rd_kafka_event_error(result.get()) : RD_KAFKA_RESP_ERR__TIMED_OUT);
  return result;
}

void KafkaAdmin::await_partitions(const std::string& topic, int partitions) {
  using std::chrono::milliseconds;
  const auto deadline = std::chrono::steady_clock::now() + milliseconds(kTimeoutMs);
  while (std::chrono::steady_clock::now() < deadline) {
    const kafka::TopicState state = kafka::survey_topic(client_, topic, milliseconds(1000));
    if (partitions == 0 ? state.denied : state.ok() && std::ssize(state.bounds) == partitions) {
      return;
    }
    std::this_thread::sleep_for(milliseconds(20));
  }
  check(RD_KAFKA_RESP_ERR__TIMED_OUT);
}

std::map<std::int32_t, std::int64_t> committed_offsets(const std::string& servers,
                                                       const std::string& group,
                                                       const std::string& topic, int partitions) {
  const kafka::Client client(
      RD_KAFKA_CONSUMER, {{"bootstrap.servers", servers}, {"group.id", group}}, silent_reporter());
  const kafka::PartitionList list(rd_kafka_topic_partition_list_new(partitions));
  rd_kafka_topic_partition_list_add_range(list.get(), topic.c_str(), 0, partitions - 1);
  rd_kafka_committed(client.get(), list.get(), kTimeoutMs);
  std::map<std::int32_t, std::int64_t> offsets;
  for (const auto& entry : std::span(list->elems, list->cnt)) {
    if (entry.offset >= 0) offsets[entry.partition] = entry.offset;
  }
  return offsets;
}

std::shared_ptr<kafka::Reporter> silent_reporter() {
  return std::make_shared<kafka::Reporter>(Logger(), KafkaProperties());
}

}  // namespace freshet::testing
