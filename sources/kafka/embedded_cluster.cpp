#include "sources/kafka/embedded_cluster.h"

#include <fmt/format.h>
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

#include <string_view>

#include "freshet/error.h"
#include "sources/kafka/client.h"

namespace freshet {
namespace {

constexpr std::int32_t kBrokerId = 1;

void check(rd_kafka_resp_err_t error, std::string_view action) {
  if (error == RD_KAFKA_RESP_ERR_NO_ERROR) return;
  throw Error(
      fmt::format("the embedded Kafka cluster cannot {}: {}", action, rd_kafka_err2str(error)));
}

}  // namespace

EmbeddedCluster::EmbeddedCluster()
    : host_(std::make_unique<kafka::Client>(
          RD_KAFKA_PRODUCER, KafkaProperties(),
          std::make_shared<kafka::Reporter>(Logger(), KafkaProperties()))),
      cluster_(rd_kafka_mock_cluster_new(host_->get(), 1)) {
  if (cluster_ == nullptr) throw Error("the embedded Kafka cluster cannot listen on loopback");
}

EmbeddedCluster::~EmbeddedCluster() { rd_kafka_mock_cluster_destroy(cluster_); }

std::string EmbeddedCluster::servers() const { return rd_kafka_mock_cluster_bootstraps(cluster_); }

void EmbeddedCluster::create_topic(const std::string& name, int partitions) {
  check(partitions > 0 ? rd_kafka_mock_topic_create(cluster_, name.c_str(), partitions, 1)
                       : RD_KAFKA_RESP_ERR_INVALID_PARTITIONS,
        fmt::format("create topic '{}'", name));
}

void EmbeddedCluster::set_broker_down() {
  check(rd_kafka_mock_broker_set_down(cluster_, kBrokerId), "stop its broker");
}

void EmbeddedCluster::set_broker_up() {
  check(rd_kafka_mock_broker_set_up(cluster_, kBrokerId), "start its broker");
}

}  // namespace freshet
