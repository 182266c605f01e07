#include "sources/kafka/kafka_source.h"

#include <gmock/gmock.h>
#include <librdkafka/rdkafka.h>
#include <librdkafka/rdkafka_mock.h>

#include <chrono>
#include <cstdlib>
#include <thread>

#include "sources/kafka/embedded_cluster.h"
#include "tests/kafka/admin.h"
#include "tests/sources/kafka/reading.h"

namespace freshet::testing {
namespace {

using std::chrono::milliseconds;
using std::chrono::steady_clock;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;

constexpr std::int64_t kYear2099Ms = 4'070'908'800'000;

class KafkaSourceThreaded : public ::testing::Test {
 protected:
  void fill(int partitions, const std::vector<TestRecord>& records) {
    cluster_.create_topic("clicks", partitions);
    add(records);
  }
  void add(const std::vector<TestRecord>& records) {
    produce(cluster_.servers(), "clicks", records);
  }
  KafkaOptions bounded() { return bounded_options(cluster_.servers(), "clicks"); }
  KafkaOptions live() { return live_options(cluster_.servers(), "clicks"); }
  EmbeddedCluster& cluster() { return cluster_; }

 private:
  EmbeddedCluster cluster_;
};

TEST_F(KafkaSourceThreaded, HandsOverValuesWithTheirPlaceAndTime) {
  fill(2, {{1, "", 5}, {1, "a,b\r\n", kTestEpochMs}});
  Reading reading(bounded(), {{"file:other", {7, "kept"}}});
  EXPECT_THAT(reading.positions(),
              ElementsAre(Pair("file:other", Position{7, "kept"}), ::testing::Key("kafka:clicks:0"),
                          ::testing::Key("kafka:clicks:1")));
  EXPECT_THAT(reading.take(1), ElementsAre("a,b\r\n"));
  EXPECT_EQ(reading.batch().origin(), "clicks");
  EXPECT_EQ(reading.batch().info(0).time_ms, kTestEpochMs);
  EXPECT_EQ(reading.batch().info(0).offset, 1);
  EXPECT_EQ(reading.batch().info(0).partition, 1);
  EXPECT_THAT(reading.log(), HasSubstr("empty values skipped so far: 1"));
}

TEST_F(KafkaSourceThreaded, ResumesInTheSameOrderWhateverTheTimes) {
  std::vector<TestRecord> records = numbered_records(600, 3);
  for (std::size_t i = 0; i < records.size(); ++i) {
    records[i].time_ms = kTestEpochMs + static_cast<std::int64_t>(i / 4 + i * 7 % 13);
    if (i % 50 == 0) records[i].time_ms = i % 100 == 0 ? -1 : kYear2099Ms;
    if (i % 41 == 0) records[i].value.clear();
  }
  fill(3, records);
  Reading unbroken(bounded());
  const Values expected = unbroken.take_all(7);
  ASSERT_EQ(expected.size(), 585);

  Values resumed;
  Positions positions;
  for (const std::size_t count : {1, 250, 83, 1000}) {
    Reading reading(bounded(), positions);
    for (std::string& value : reading.take(count)) resumed.push_back(std::move(value));
    positions = reading.positions();
  }
  EXPECT_EQ(resumed, expected);
  EXPECT_EQ(positions, unbroken.positions());
}

TEST_F(KafkaSourceThreaded, AShardReadsAndReportsOnlyItsOwnPartitions) {
  fill(3, {{0, "a", 1}, {1, "b", 2}, {2, "c", 3}, {0, "d", 4}, {1, "e", 5}});
  KafkaOptions options = bounded();
  options.shard = {0, 2};
  Reading even(options);
  EXPECT_THAT(even.source().status().lag_by_partition, ElementsAre(Pair(0, 2), Pair(2, 1)));
  EXPECT_THAT(even.take_all(), ElementsAre("a", "c", "d"));
  EXPECT_FALSE(even.positions().contains("kafka:clicks:1"));

  options.shard = {1, 2};
  Reading odd(options, even.positions());
  EXPECT_THAT(odd.take_all(), ElementsAre("b", "e"));
  EXPECT_EQ(odd.offset(0), 2);

  options.shard = {3, 4};
  Reading none(options);
  EXPECT_THAT(none.take_all(), IsEmpty());
  EXPECT_THAT(none.positions(), IsEmpty());
}

TEST_F(KafkaSourceThreaded, AWildTimeDoesNotHoldItsPartitionBack) {
  fill(2, {{0, "a", 10}, {0, "c", 30}, {1, "wild", kYear2099Ms}, {1, "b", 20}});
  EXPECT_THAT(Reading(bounded()).take_all(), ElementsAre("wild", "a", "b", "c"));
}

TEST_F(KafkaSourceThreaded, EndsWhereTheTopicEndedOnOpening) {
  fill(2, {{0, "before"}});
  Reading reading(bounded());
  add({{0, "after"}, {1, "after"}});
  EXPECT_THAT(reading.take_all(), ElementsAre("before"));
  EXPECT_EQ(reading.offset(0), 1);
  EXPECT_EQ(reading.offset(1), 0);
}

TEST_F(KafkaSourceThreaded, PassesAnIdlePartitionAndReturnsToIt) {
  fill(2, {{0, "busy"}});
  Reading reading(live());
  EXPECT_THAT(reading.take(1), ElementsAre("busy"));
  add({{1, "was idle"}});
  EXPECT_THAT(reading.take(1), ElementsAre("was idle"));
}

TEST_F(KafkaSourceThreaded, AnyThreadMayAskForTheLag) {
  fill(3, numbered_records(100, 3));
  EXPECT_EQ(make_kafka_source(live())->lag(), std::nullopt);
  Reading reading(live());
  EXPECT_EQ(reading.source().lag(), 100);
  const std::jthread monitor([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      EXPECT_GE(reading.source().lag(), 0);
      std::this_thread::sleep_for(milliseconds(1));
    }
  });
  reading.take(30);
  EXPECT_EQ(reading.source().lag(), 70);
  reading.take(70);
  EXPECT_EQ(reading.source().lag(), 0);
}

TEST_F(KafkaSourceThreaded, TheLastCommitArrives) {
  fill(2, {{0, "a"}, {0, "b"}});
  KafkaOptions options = bounded();
  options.group = "trainer";
  Reading reading(options);
  reading.take_all();
  reading.source().commit(reading.positions());
  reading.close();
  EXPECT_THAT(committed_offsets(options.servers, "trainer", "clicks", 2),
              ElementsAre(Pair(0, 2), Pair(1, 0)));
}

TEST_F(KafkaSourceThreaded, RefusesThePositionsOfAnotherCluster) {
  fill(1, {});
  EmbeddedCluster other;
  other.create_topic("clicks", 1);
  const Positions positions = Reading(bounded_options(other.servers(), "clicks")).positions();
  EXPECT_THAT(error_of([&] { Reading(bounded(), positions); }), HasSubstr("was read from cluster"));
}

TEST_F(KafkaSourceThreaded, RefusesPositionsThatTheTopicLacks) {
  fill(1, {{0, "only"}});
  const auto open_at = [&](const Positions& positions) {
    return error_of([&] { Reading(bounded(), positions); });
  };
  EXPECT_THAT(open_at({{"kafka:clicks:0", {2, ""}}}), HasSubstr("now ends at 1"));
  EXPECT_THAT(open_at({{"kafka:clicks:1", {0, ""}}}), HasSubstr("partition 1 no longer exists"));
}

TEST_F(KafkaSourceThreaded, NamesATopicThatItMayNotRead) {
  rd_kafka_mock_topic_set_error(cluster().mock(), "clicks",
                                RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED);
  EXPECT_THAT(error_of([&] { Reading{live()}; }), HasSubstr("authorization failed"));
}

TEST_F(KafkaSourceThreaded, NamesADeadBroker) {
  cluster().set_broker_down();
  KafkaOptions options = live();
  options.open_timeout = milliseconds(300);
  EXPECT_THAT(error_of([&] { Reading{options}; }),
              AllOf(HasSubstr("cannot reach"), HasSubstr(options.servers), HasSubstr("refused")));
}

TEST_F(KafkaSourceThreaded, RidesOutAnOutage) {
  fill(2, {{0, "before"}});
  Reading reading(live());
  EXPECT_THAT(reading.take(1), ElementsAre("before"));
  cluster().set_broker_down();
  EXPECT_THAT(reading.take_until([&] { return reading.log().find("down") != std::string::npos; }),
              IsEmpty());
  cluster().set_broker_up();
  add({{0, "after"}});
  EXPECT_THAT(reading.take(1), ElementsAre("after"));
}

TEST_F(KafkaSourceThreaded, ClosesInTimeWithACommitPendingAndTheBrokerDown) {
  fill(1, {{0, "a"}});
  KafkaOptions options = live();
  options.group = "trainer";
  Reading reading(options);
  reading.take(1);
  cluster().set_broker_down();
  const auto start = steady_clock::now();
  reading.source().commit(reading.positions());
  reading.close();
  EXPECT_LT(steady_clock::now() - start, std::chrono::seconds(5));
}

// NOLINTBEGIN(concurrency-mt-unsafe): rand() is the subject.
TEST_F(KafkaSourceThreaded, LeavesTheHostsOutputAndRandomNumbersAlone) {
  std::srand(1);
  const int expected = std::rand();
  std::srand(1);
  ::testing::internal::CaptureStderr();
  fill(1, {{0, "a"}});
  KafkaOptions options = bounded();
  options.properties.emplace_back("debug", "broker,topic");
  Reading reading(options);
  reading.take_all();
  reading.close();
  EXPECT_EQ(::testing::internal::GetCapturedStderr(), "");
  EXPECT_THAT(reading.log(), HasSubstr("Connected"));
  EXPECT_EQ(std::rand(), expected);
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace
}  // namespace freshet::testing
