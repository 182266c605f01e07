#include <gmock/gmock.h>

#include <chrono>
#include <thread>

#include "sources/kafka/client.h"
#include "sources/kafka/kafka_producer.h"
#include "tests/kafka/admin.h"
#include "tests/sources/kafka/broker.h"
#include "tests/sources/kafka/reading.h"

namespace freshet::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;

using KafkaReading = BrokerTest;

// Writes to partition 0 in transactions.
class Transactions {
 public:
  Transactions(const std::string& servers, std::string topic)
      : topic_(std::move(topic)),
        client_(RD_KAFKA_PRODUCER, {{"bootstrap.servers", servers}, {"transactional.id", topic_}},
                silent_reporter()) {
    check(rd_kafka_init_transactions(client_.get(), kTimeoutMs));
  }

  void begin(std::string value) {
    check(rd_kafka_begin_transaction(client_.get()));
    rd_kafka_producev(client_.get(), RD_KAFKA_V_TOPIC(topic_.c_str()), RD_KAFKA_V_PARTITION(0),
                      RD_KAFKA_V_VALUE(value.data(), value.size()),
                      RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_END);
    EXPECT_EQ(rd_kafka_flush(client_.get(), kTimeoutMs), RD_KAFKA_RESP_ERR_NO_ERROR);
  }
  void commit() { check(rd_kafka_commit_transaction(client_.get(), kTimeoutMs)); }
  void abort() { check(rd_kafka_abort_transaction(client_.get(), kTimeoutMs)); }

 private:
  static constexpr int kTimeoutMs = 30'000;

  static void check(rd_kafka_error_t* result) {
    const kafka::Handle<rd_kafka_error_t, rd_kafka_error_destroy> error(result);
    EXPECT_FALSE(error) << rd_kafka_error_string(error.get());
  }

  std::string topic_;
  kafka::Client client_;
};

TEST_F(KafkaReading, MergesByTimeAndResumesAnywhere) {
  const KafkaOptions options = bounded_options(servers(), create_topic(3));
  const std::vector<TestRecord> records = numbered_records(20'000, 3);
  produce(servers(), options.topic, records, {{"batch.num.messages", "500"}});
  EXPECT_EQ(Reading(options).take_all(33), values_of(records));

  Values resumed;
  Positions positions;
  for (const std::size_t count : {1, 4097, 777, 20'000}) {
    Reading reading(options, positions);
    for (std::string& value : reading.take(count)) resumed.push_back(std::move(value));
    positions = reading.positions();
  }
  EXPECT_EQ(resumed, values_of(records));
  EXPECT_THAT(Reading(options, positions).take_all(), IsEmpty());
}

TEST_F(KafkaReading, Merges256PartitionsOnASmallBudget) {
  KafkaOptions options = bounded_options(servers(), create_topic(256));
  options.prefetch_bytes = std::size_t{4} << 20;
  const std::vector<TestRecord> records = numbered_records(30'000, 256, std::string(100, 'x'));
  produce(servers(), options.topic, records, {{"batch.num.messages", "20"}});
  EXPECT_EQ(Reading(options).take_all(), values_of(records));
}

TEST_F(KafkaReading, StartsAtGivenOffsetsUnlessItHasPositions) {
  KafkaOptions options = bounded_options(servers(), create_topic(2));
  produce(servers(), options.topic, {{0, "a", 1}, {1, "b", 2}, {0, "c", 3}, {0, "d", 4}});
  options.start_offsets = {{0, 1}};
  Reading first(options);
  EXPECT_THAT(first.take(2), ElementsAre("b", "c"));
  EXPECT_THAT(Reading(options, first.positions()).take_all(), ElementsAre("d"));

  options.start_offsets = {{0, 4}};
  EXPECT_THAT(error_of([&] { Reading{options}; }), HasSubstr("past its end at 3"));
  options.start_offsets = {{2, 0}};
  EXPECT_THAT(error_of([&] { Reading{options}; }), HasSubstr("names partition 2"));
}

TEST_F(KafkaReading, StartsAtATimeOrElseAtTheEnd) {
  KafkaOptions options = bounded_options(servers(), create_topic(3));
  produce(servers(), options.topic,
          {{0, "early", kTestEpochMs - 1},
           {0, "on time", kTestEpochMs},
           {0, "late", kTestEpochMs + 1},
           {1, "early", kTestEpochMs - 1}});
  options.start_time_ms = kTestEpochMs;
  Reading reading(options);
  EXPECT_EQ(reading.offset(0), 1);
  EXPECT_EQ(reading.offset(1), 1);
  EXPECT_EQ(reading.offset(2), 0);
  EXPECT_THAT(reading.take_all(), ElementsAre("on time", "late"));
}

TEST_F(KafkaReading, CommitsToTheGroupButNeverStartsFromIt) {
  KafkaOptions options = bounded_options(servers(), create_topic(2));
  options.group = unique_name();
  produce(servers(), options.topic, {{0, "a"}, {0, "b"}, {0, "c"}});
  Reading reading(options);
  reading.take(2);
  const Positions durable = reading.positions();
  reading.take(1);
  reading.source().commit(durable);
  reading.close();
  EXPECT_THAT(committed_offsets(servers(), options.group, options.topic, 2),
              ElementsAre(Pair(0, 2), Pair(1, 0)))
      << reading.log();
  EXPECT_THAT(Reading(options).take_all(), ElementsAre("a", "b", "c"));
}

TEST_F(KafkaReading, SkipsTombstonesAndEmptyValues) {
  const KafkaOptions options = bounded_options(servers(), create_topic(1));
  KafkaProducer producer(servers(), quick_producer_properties());
  for (const std::string_view value : {{}, std::string_view("a"), std::string_view(""), {}}) {
    producer.produce(options.topic, 0, value);
  }
  producer.flush();
  Reading reading(options);
  EXPECT_THAT(reading.take_all(), ElementsAre("a"));
  EXPECT_EQ(reading.offset(0), 4);
  EXPECT_THAT(reading.log(), HasSubstr("skipped so far: 3"));
}

TEST_F(KafkaReading, ReadsOnlyCommittedRecordsAndStepsOverMarkers) {
  const std::string topic = create_topic(1);
  Transactions transactions(servers(), topic);
  transactions.begin("aborted");
  transactions.abort();
  transactions.begin("committed");
  transactions.commit();
  transactions.begin("open");

  Reading bounded(bounded_options(servers(), topic));
  EXPECT_THAT(bounded.take_all(), ElementsAre("committed"));
  EXPECT_EQ(bounded.offset(0), 4);
  EXPECT_THAT(bounded.log(), ::testing::Not(HasSubstr("skipped")));

  Reading live(live_options(servers(), topic), bounded.positions());
  transactions.abort();
  EXPECT_THAT(live.take_until([&] { return live.offset(0) == 6; }), IsEmpty());
  EXPECT_EQ(live.source().lag(), 0);
}

TEST_F(KafkaReading, DecodesEveryCodec) {
  const std::string topic = create_topic(1);
  Values expected;
  for (const std::string codec : {"gzip", "snappy", "lz4", "zstd"}) {
    const std::vector<TestRecord> records = numbered_records(200, 1, codec + std::string(50, '.'));
    produce(servers(), topic, records, {{"compression.codec", codec}});
    for (const TestRecord& record : records) expected.push_back(record.value);
  }
  EXPECT_EQ(Reading(bounded_options(servers(), topic)).take_all(), expected);
}

// Each fetch overfills the queue. A fetcher that then slept for its second would need minutes for
// these 300 fetches, and the reading would give up.
TEST_F(KafkaReading, RefillsADrainedQueueAtOnce) {
  KafkaOptions options = bounded_options(servers(), create_topic(1));
  options.prefetch_bytes = 4096;
  options.watch_interval = std::chrono::hours(1);  // Its requests would wake the fetcher too.
  const std::vector<TestRecord> records = numbered_records(6000, 1, std::string(100, 'x'));
  produce(servers(), options.topic, records, {{"batch.num.messages", "20"}});
  Reading reading(options);
  Values values;
  EXPECT_NO_THROW(values = reading.take_until([] {
    // A reader this slow leaves the queue full when the fetcher looks.
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    return false;
  }));
  EXPECT_EQ(values, values_of(records));
}

}  // namespace
}  // namespace freshet::testing
