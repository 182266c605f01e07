#include "sources/kafka/kafka_producer.h"

#include <fmt/format.h>

#include <chrono>
#include <utility>

#include "freshet/error.h"
#include "sources/kafka/client.h"
#include "sources/kafka/properties.h"
#include "sources/kafka/topic_state.h"

namespace freshet {
namespace {

constexpr std::chrono::milliseconds kFullQueueWait{10};
constexpr std::chrono::milliseconds kMetadataWait{3000};
constexpr int kStopCheckMs = 100;
constexpr std::uint32_t kRecordsBetweenPolls = 256;

}  // namespace

// The deliveries that have failed since the last Error.
struct KafkaProducer::Failures {
  std::int64_t count = 0;
  rd_kafka_resp_err_t first = RD_KAFKA_RESP_ERR_NO_ERROR;

  static void on_delivery(rd_kafka_t* /*handle*/, const rd_kafka_message_t* message,
                          void* /*client*/) {
    if (message->err == RD_KAFKA_RESP_ERR_NO_ERROR) return;
    auto& failures = *static_cast<Failures*>(message->_private);
    if (failures.count++ == 0) failures.first = message->err;
  }
};

void KafkaProducer::check(const std::string& servers, const KafkaProperties& properties) {
  kafka::make_conf(kafka::producer_properties(servers, properties));
}

KafkaProducer::KafkaProducer(const std::string& servers, const KafkaProperties& properties,
                             Logger log, std::stop_token stop)
    : failures_(std::make_unique<Failures>()),
      client_(std::make_unique<kafka::Client>(
          RD_KAFKA_PRODUCER, kafka::producer_properties(servers, properties),
          std::make_shared<kafka::Reporter>(std::move(log), properties), Failures::on_delivery)),
      stop_(std::move(stop)) {}

KafkaProducer::~KafkaProducer() {
  rd_kafka_purge(client_->get(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
  client_->poll();
}

void KafkaProducer::ensure_topic(const std::string& topic, const KafkaProperties& settings) {
  const auto check = [&](const char* action, rd_kafka_resp_err_t error) {
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR || error == RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS)
      return;
    client_->poll();
    const std::string& cause = client_->cause();
    throw Error(fmt::format("cannot {} Kafka topic '{}': {}", action, topic,
                            cause.empty() ? rd_kafka_err2str(error) : cause));
  };
  const rd_kafka_resp_err_t lookup = kafka::describe_topic(*client_, topic, kMetadataWait).error;
  if (lookup != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART) return check("reach", lookup);

  constexpr int kBrokersDefault = -1;
  const kafka::Handle<rd_kafka_NewTopic_t, rd_kafka_NewTopic_destroy> request(
      rd_kafka_NewTopic_new(topic.c_str(), 1, kBrokersDefault, nullptr, 0));
  for (const auto& [name, value] : settings) {
    rd_kafka_NewTopic_set_config(request.get(), name.c_str(), value.c_str());
  }
  const kafka::Queue results(rd_kafka_queue_new(client_->get()));
  rd_kafka_NewTopic_t* requests = request.get();
  rd_kafka_CreateTopics(client_->get(), &requests, 1, nullptr, results.get());
  kafka::Handle<rd_kafka_event_t, rd_kafka_event_destroy> result;
  while (!result) {
    throw_if_stopped();
    result.reset(rd_kafka_queue_poll(results.get(), kStopCheckMs));
  }
  check("create", rd_kafka_event_error(result.get()));
  std::size_t count = 0;
  const auto* topics = rd_kafka_CreateTopics_result_topics(result.get(), &count);
  if (count > 0) check("create", rd_kafka_topic_result_error(*topics));
  // The client would otherwise take a second or more to hear of the new topic.
  for (int tries = 0; tries < 10 && !kafka::describe_topic(*client_, topic, kMetadataWait).ok();
       ++tries) {
    throw_if_stopped();
    client_->poll(std::chrono::milliseconds(kStopCheckMs));
  }
}

void KafkaProducer::produce(const std::string& topic, std::int32_t partition,
                            std::string_view value, std::int64_t time_ms) {
  if (++produced_ % kRecordsBetweenPolls == 0) client_->poll();
  while (true) {
    throw_if_failed();
    const rd_kafka_resp_err_t error = rd_kafka_producev(
        client_->get(), RD_KAFKA_V_TOPIC(topic.c_str()), RD_KAFKA_V_PARTITION(partition),
        RD_KAFKA_V_VALUE(const_cast<char*>(value.data()), value.size()),
        RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_TIMESTAMP(time_ms),
        RD_KAFKA_V_OPAQUE(failures_.get()), RD_KAFKA_V_END);
    if (error == RD_KAFKA_RESP_ERR_NO_ERROR) return;
    if (error != RD_KAFKA_RESP_ERR__QUEUE_FULL || rd_kafka_outq_len(client_->get()) == 0) {
      throw Error(
          fmt::format("cannot write to Kafka topic '{}': {}", topic, rd_kafka_err2str(error)));
    }
    throw_if_stopped();
    client_->poll(kFullQueueWait);
  }
}

void KafkaProducer::flush() {
  while (rd_kafka_flush(client_->get(), kStopCheckMs) == RD_KAFKA_RESP_ERR__TIMED_OUT)
    throw_if_stopped();
  throw_if_failed();
}

void KafkaProducer::throw_if_stopped() const {
  if (stop_.stop_requested()) throw Error("stopped while waiting for Kafka");
}

void KafkaProducer::throw_if_failed() {
  if (failures_->count == 0) return;
  const Failures failures = std::exchange(*failures_, {});
  const std::string& cause = client_->cause();
  throw Error(fmt::format("Kafka did not take {} of the records: {}{}{}", failures.count,
                          rd_kafka_err2str(failures.first), cause.empty() ? "" : "; ", cause));
}

}  // namespace freshet
