#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "sources/kafka/client.h"

namespace freshet::kafka {

// Reads the first partition of a topic from a moment on, in no group. For one thread.
class PartitionTail {
 public:
  // Of the options it uses the servers, the topic and the properties. It does not wait for a
  // connection. Throws ConfigError.
  explicit PartitionTail(const KafkaOptions& options);
  PartitionTail(const PartitionTail&) = delete;
  PartitionTail& operator=(const PartitionTail&) = delete;
  ~PartitionTail();

  // Goes to the first record that has this timestamp or a later one. It does not wait.
  void seek(std::int64_t time_ms);

  // Throws Error while the topic cannot be read. It then goes on from the timestamp of the last
  // record, which so comes again.
  std::optional<std::string> next(std::chrono::milliseconds max_wait);

 private:
  void start();
  void stop();
  [[noreturn]] void fail(rd_kafka_resp_err_t error);

  std::string name_;
  Client client_;
  Handle<rd_kafka_topic_t, rd_kafka_topic_destroy> topic_;  // Null unless it is being fetched.
  std::int64_t time_ms_ = 0;
};

}  // namespace freshet::kafka
