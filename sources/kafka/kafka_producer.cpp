#include "sources/kafka/kafka_producer.h"

#include <fmt/format.h>

#include <chrono>
#include <utility>

#include "freshet/error.h"
#include "sources/kafka/client.h"
#include "sources/kafka/properties.h"

namespace freshet {
namespace {

constexpr std::chrono::milliseconds kFullQueueWait{10};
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

KafkaProducer::KafkaProducer(const std::string& servers, const KafkaProperties& properties,
                             Logger log)
    : failures_(std::make_unique<Failures>()),
      client_(std::make_unique<kafka::Client>(
          RD_KAFKA_PRODUCER, kafka::producer_properties(servers, properties),
          std::make_shared<kafka::Reporter>(std::move(log), properties), Failures::on_delivery)) {}

KafkaProducer::~KafkaProducer() {
  rd_kafka_purge(client_->get(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
  client_->poll();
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
    client_->poll(kFullQueueWait);
  }
}

void KafkaProducer::flush() {
  rd_kafka_flush(client_->get(), -1);
  throw_if_failed();
}

void KafkaProducer::throw_if_failed() {
  if (failures_->count == 0) return;
  const Failures failures = std::exchange(*failures_, {});
  const std::string& cause = client_->cause();
  throw Error(fmt::format("Kafka did not take {} of the records: {}{}{}", failures.count,
                          rd_kafka_err2str(failures.first), cause.empty() ? "" : "; ", cause));
}

}  // namespace freshet
