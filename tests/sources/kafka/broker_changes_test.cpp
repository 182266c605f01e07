#include <gmock/gmock.h>

#include "freshet/job.h"
#include "tests/kafka/admin.h"
#include "tests/sources/kafka/broker.h"
#include "tests/sources/kafka/reading.h"
#include "tests/support/clicks.h"
#include "tests/support/program.h"

namespace freshet::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

class KafkaChanges : public BrokerTest {
 protected:
  static KafkaAdmin admin() { return KafkaAdmin(servers()); }

  // The positions after reading all of the topic.
  static Positions end_of(const std::string& topic) {
    Reading reading(bounded_options(servers(), topic));
    reading.take_all();
    return reading.positions();
  }

  // A topic of 1,000 records, and options that fetch few of them ahead.
  static KafkaOptions long_topic() {
    KafkaOptions options = bounded_options(servers(), create_topic(1));
    options.prefetch_bytes = 4096;
    produce(servers(), options.topic, numbered_records(1000, 1), {{"batch.num.messages", "10"}});
    return options;
  }
};

TEST_F(KafkaChanges, JobsRideOutAKilledBrokerOrStopWithoutIt) {
  const auto broker = [](const std::string& command) {
    const std::string line = "'" FRESHET_SOURCE_DIR "/tests/kafka/broker' " + command;
    return std::system(line.c_str());  // NOLINT(concurrency-mt-unsafe): nothing else calls it.
  };
  const std::string topic = create_topic(3);
  const std::vector<Click> clicks = make_clicks(4000);
  const auto publish = [&](int begin, int end) {
    std::vector<TestRecord> records;
    for (int i = begin; i < end; ++i) records.push_back({i % 3, clicks[i].csv(), kTestEpochMs + i});
    produce(servers(), topic, records);
  };
  const TempDir dir;
  const auto start = [&](const char* model, bool until_end) {
    Job job = Job::open(Config::from_text(kClickConfig)
                            .set_model_dir(dir / model)
                            .merge("kafka_train_input { server: '" + servers() + "' topic: '" +
                                   topic + "' group: '" + unique_name() + "' }"),
                        {.until_end = until_end});
    job.start();
    return job;
  };
  publish(0, 2000);
  Job riding = start("riding", false);
  Job stopping = start("stopping", false);
  ASSERT_TRUE(
      eventually([&] { return riding.metrics().examples + stopping.metrics().examples == 4000; }));

  ASSERT_EQ(broker("kill"), 0);
  const auto asked = std::chrono::steady_clock::now();
  stopping.stop();
  EXPECT_LT(std::chrono::steady_clock::now() - asked, std::chrono::seconds(5));
  ASSERT_EQ(broker("restart"), 0);

  publish(2000, 4000);
  EXPECT_TRUE(eventually([&] { return riding.metrics().examples >= 4000; }));
  riding.stop();
  EXPECT_EQ(riding.metrics().examples, 4000);
  start("stopping", true).wait();
  start("unbroken", true).wait();
  EXPECT_TRUE(model_bits(dir / "stopping") == model_bits(dir / "unbroken"));
}

TEST_F(KafkaChanges, ReadsAPartitionAddedWhileRunning) {
  const std::string topic = create_topic(1);
  produce(servers(), topic, {{0, "first"}});
  Reading reading(live_options(servers(), topic));
  EXPECT_THAT(reading.take(1), ElementsAre("first"));
  admin().grow_topic(topic, 3);
  produce(servers(), topic, {{1, "added"}});
  EXPECT_THAT(reading.take(1), ElementsAre("added"));
  produce(servers(), topic, {{0, "second"}});
  EXPECT_THAT(reading.take(1), ElementsAre("second"));
  EXPECT_EQ(reading.offset(2), 0);
  EXPECT_THAT(reading.log(), HasSubstr("from 1 to 3 partitions"));
}

TEST_F(KafkaChanges, ReadsAPartitionAddedWhileStoppedFromItsBeginning) {
  KafkaOptions options = bounded_options(servers(), create_topic(1));
  options.start_time_ms = kTestEpochMs;
  const Positions positions = Reading(options).positions();
  admin().grow_topic(options.topic, 2);
  produce(servers(), options.topic, {{1, "before the start time", kTestEpochMs - 1}});
  EXPECT_THAT(Reading(options, positions).take_all(), ElementsAre("before the start time"));
}

TEST_F(KafkaChanges, RecognisesARecreatedTopicOfAnyLength) {
  const std::string topic = create_topic(1);
  produce(servers(), topic, numbered_records(10, 1, "old"));
  const Positions positions = end_of(topic);
  const auto resume = [&] { Reading(bounded_options(servers(), topic), positions).take_all(); };

  admin().delete_topic(topic);
  admin().create_topic(topic, 1);
  EXPECT_THAT(error_of(resume), AllOf(HasSubstr("recreated"), HasSubstr("now ends at 0")));
  for (int round = 0; round < 2; ++round) {  // First as long as the old topic, then longer.
    produce(servers(), topic, numbered_records(10, 1, "new"));
    EXPECT_THAT(error_of(resume), AllOf(HasSubstr("recreated"), HasSubstr("offset 9")));
  }
}

TEST_F(KafkaChanges, StopsWhenTheTopicIsDeletedAndStillCloses) {
  KafkaOptions options = long_topic();
  options.until_end = false;
  Reading reading(options);
  reading.take(1);
  admin().delete_topic(options.topic);
  EXPECT_THAT(error_of([&] { reading.take_all(); }), HasSubstr("was deleted"));
  reading.close();
  EXPECT_THAT(reading.log(), ::testing::Not(HasSubstr("in the background")));
}

TEST_F(KafkaChanges, CountsOffsetsLostWhileStopped) {
  KafkaOptions options = bounded_options(servers(), create_topic(1));
  produce(servers(), options.topic, numbered_records(10, 1));
  Reading first(options);
  first.take(2);

  admin().delete_records(options.topic, 0, 2);
  EXPECT_THAT(Reading(options, first.positions()).take(1), ElementsAre("r2"));

  admin().delete_records(options.topic, 0, 9);
  EXPECT_THAT(error_of([&] { Reading(options, first.positions()); }),
              AllOf(HasSubstr("lost 7 unread offsets"), HasSubstr("skip_lost_offsets")));
  EXPECT_THAT(Reading(options).take_all(), ElementsAre("r9"));

  options.skip_lost_offsets = true;
  Reading skipping(options, first.positions());
  EXPECT_THAT(skipping.take_all(), ElementsAre("r9"));
  EXPECT_THAT(skipping.log(), HasSubstr("lost 7 unread offsets"));
}

TEST_F(KafkaChanges, CountsOffsetsLostWhileRunning) {
  KafkaOptions options = long_topic();
  Reading stopping(options);
  options.skip_lost_offsets = true;
  Reading skipping(options);
  admin().delete_records(options.topic, 0, 999);

  const std::string error = error_of([&] { stopping.take_all(); });
  EXPECT_THAT(error, HasSubstr("lost " + std::to_string(999 - stopping.offset(0)) + " unread"));
  const Values values = skipping.take_all();
  ASSERT_FALSE(values.empty());
  EXPECT_EQ(values.back(), "r999");
  EXPECT_THAT(skipping.log(),
              HasSubstr("lost " + std::to_string(1000 - values.size()) + " unread"));
}

}  // namespace
}  // namespace freshet::testing
