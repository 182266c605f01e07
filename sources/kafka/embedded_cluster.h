#pragma once

#include <memory>
#include <string>

struct rd_kafka_mock_cluster_s;

namespace freshet {

namespace kafka {
class Client;
}

// librdkafka's imitation of a Kafka cluster: one broker on a loopback port, inside this process.
// It keeps only the newest 5 MiB of a partition, creates any topic that a client mentions, knows
// nothing of transactions and finds no offset by time. Each one has a cluster id of its own.
// Destroy its clients first. Failures throw Error.
class EmbeddedCluster {
 public:
  EmbeddedCluster();
  EmbeddedCluster(const EmbeddedCluster&) = delete;
  EmbeddedCluster& operator=(const EmbeddedCluster&) = delete;
  ~EmbeddedCluster();

  [[nodiscard]] std::string servers() const;
  void create_topic(const std::string& name, int partitions);

  // Drops all connections and refuses new ones. The records stay.
  void set_broker_down();
  void set_broker_up();

  // For injecting faults through rdkafka_mock.h.
  [[nodiscard]] rd_kafka_mock_cluster_s* mock() const { return cluster_; }

 private:
  std::unique_ptr<kafka::Client> host_;
  rd_kafka_mock_cluster_s* cluster_;
};

}  // namespace freshet
