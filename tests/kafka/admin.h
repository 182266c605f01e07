#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "sources/kafka/client.h"

namespace freshet::testing {

// Changes topics on a real broker. Each call returns once clients can see its effect, or throws.
class KafkaAdmin {
 public:
  explicit KafkaAdmin(const std::string& servers);

  void create_topic(const std::string& topic, int partitions);
  void delete_topic(const std::string& topic);
  void grow_topic(const std::string& topic, int partitions);
  // Removes the records before `offset`, as retention would.
  void delete_records(const std::string& topic, std::int32_t partition, std::int64_t offset);

 private:
  using Event = kafka::Handle<rd_kafka_event_t, rd_kafka_event_destroy>;

  Event take_result();
  void await_partitions(const std::string& topic, int partitions);

  kafka::Client client_;
  kafka::Queue results_;
};

// The offsets that `group` has committed, by partition. Empty if it has none or cannot say.
std::map<std::int32_t, std::int64_t> committed_offsets(const std::string& servers,
                                                       const std::string& group,
                                                       const std::string& topic, int partitions);

// A Reporter that says nothing.
std::shared_ptr<kafka::Reporter> silent_reporter();

}  // namespace freshet::testing
