// Where in a topic a warm start begins.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "sinks/bundle/bundle_writer.h"
#include "sources/kafka/kafka_producer.h"
#include "tests/sources/kafka/broker.h"
#include "tests/support/clicks.h"
#include "tests/support/program.h"

namespace freshet::testing {
namespace {

class WarmStartOnKafka : public BrokerTest {
 protected:
  // To each of the two partitions.
  void publish(std::size_t count) {
    if (topic_.empty()) topic_ = create_topic(2);
    KafkaProducer producer(servers());
    for (const Click& click : make_clicks(count)) {
      for (const int partition : {0, 1}) producer.produce(topic_, partition, click.csv());
    }
    producer.flush();
  }

  Exit train(const std::string& model, const std::string& start) {
    const std::string more = fmt::format(
        R"(kafka_train_input {{ server: '{}' topic: '{}' offset_info: '{{"0": 1}}' }}
           train_config {{ fine_tune_checkpoint: '{}' }})",
        servers(), topic_, start);
    return run({"train", dir_.write("config", kClickConfig + more), "--until-end", "--model-dir",
                dir_ / model});
  }

  TempDir dir_;
  std::string topic_;
};

TEST_F(WarmStartOnKafka, ADirectoryBringsItsPositions) {
  publish(10);
  ASSERT_EQ(train("old", "").number("examples"), 19);
  publish(3);
  EXPECT_EQ(train("directory", dir_ / "old").number("examples"), 6);
  EXPECT_EQ(train("prefix", dir_ / "old/model.ckpt-0").number("examples"), 25);
}

TEST_F(WarmStartOnKafka, EasyRecsOffsetIsTheLastOneRead) {
  publish(10);
  std::filesystem::create_directory(dir_ / "old");
  BundleWriter bundle(dir_ / "old/model.ckpt-7");
  bundle.add<float>("linear_bias", std::array{0.5F}, {1});
  bundle.finish();
  EXPECT_EQ(train("without", dir_ / "old").number("examples"), 19);
  dir_.write("old/model.ckpt-7.offset", R"({"1": 6})");
  EXPECT_EQ(train("with", dir_ / "old").number("examples"), 10 + 3);
  dir_.write("old/model.ckpt-7.offset", R"({"1": "six"})");
  EXPECT_THAT(train("damaged", dir_ / "old").err,
              ::testing::HasSubstr("does not map partitions to offsets"));
}

}  // namespace
}  // namespace freshet::testing
