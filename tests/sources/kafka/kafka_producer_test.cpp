#include "sources/kafka/kafka_producer.h"

#include <gmock/gmock.h>

#include "sources/kafka/embedded_cluster.h"
#include "tests/sources/kafka/reading.h"

namespace freshet::testing {
namespace {

using ::testing::HasSubstr;

TEST(KafkaProducerThreaded, WaitsForRoomAndKeepsOrder) {
  EmbeddedCluster cluster;
  cluster.create_topic("out", 1);
  const std::vector<TestRecord> records = numbered_records(100, 1);
  KafkaProducer producer(cluster.servers(), {{"queue.buffering.max.messages", "10"}});
  for (const TestRecord& record : records) producer.produce("out", 0, record.value);
  producer.flush();
  EXPECT_EQ(Reading(bounded_options(cluster.servers(), "out")).take_all(), values_of(records));
}

TEST(KafkaProducerThreaded, AnOversizedRecordIsAnError) {
  const EmbeddedCluster cluster;
  KafkaProducer producer(cluster.servers());
  EXPECT_THAT(error_of([&] { producer.produce("out", 0, std::string(2'000'000, 'x')); }),
              HasSubstr("too large"));
}

TEST(KafkaProducerThreaded, AFailedDeliveryIsAnError) {
  EmbeddedCluster cluster;
  cluster.set_broker_down();
  KafkaProducer producer(cluster.servers(), {{"message.timeout.ms", "100"}});
  producer.produce("out", 0, "lost");
  EXPECT_THAT(error_of([&] { producer.flush(); }), HasSubstr("did not take 1 of the records"));
}

}  // namespace
}  // namespace freshet::testing
