// Whole runs of the program on public data and on the real broker.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <span>

#include "sources/kafka/kafka_producer.h"
#include "sources/kafka/kafka_source.h"
#include "tests/sources/kafka/broker.h"
#include "tests/support/clicks.h"
#include "tests/support/program.h"

namespace freshet::testing {
namespace {

struct DataSet {
  const char* config;
  const char* data;
  bool has_header;
  // From FTRL in double precision, with exact keys.
  double loss;
  int keys;
  int waiting_keys;
  int step;
};

const std::array kDataSets{
    DataSet{"configs/avazu.config", "data/avazu_25k.csv.gz", true, 0.420699, 21'456, 0, 781},
    DataSet{"configs/criteo.config", "data/criteo_10k.tsv.gz", false, 0.472233, 52'344, 0, 312},
    DataSet{"configs/movielens.config", "data/movielens_small.csv.gz", true, 0.582114, 1208, 1699,
            7355},
};

TEST(PublicData, AgreesWithTheReference) {
  for (const DataSet& set : kDataSets) {
    const auto config = shared_file(set.config);
    const auto data = shared_file(set.data);
    if (!config || !data) return;
    const TempDir dir;
    const Exit exit = run({"train", *config, "--input", *data, "--model-dir", dir / "model"});
    EXPECT_NEAR(exit.number("loss"), set.loss, 1e-6) << set.data;
    EXPECT_EQ(exit.number("keys"), set.keys);
    EXPECT_EQ(exit.number("waiting_keys"), set.waiting_keys);
    EXPECT_EQ(exit.number("step"), set.step);
  }
}

class FromKafka : public BrokerTest {
 protected:
  // Deals the records unevenly to three partitions, and returns config text that reads them.
  static std::string publish(std::span<const std::string> records) {
    const std::string topic = create_topic(3);
    KafkaProducer producer(servers());
    for (std::int64_t i = 0; i < std::ssize(records); ++i) {
      producer.produce(topic, static_cast<std::int32_t>(i * i / 7 % 3), records[i],
                       1'600'000'000'000 + i);
    }
    producer.flush();
    return fmt::format("kafka_train_input {{ server: '{}' topic: '{}' group: '{}' }}", servers(),
                       topic, topic);
  }

  TempDir dir_;
};

TEST_F(FromKafka, PublicDataGivesTheModelOfItsFile) {
  for (const DataSet& set : kDataSets) {
    const auto config = shared_file(set.config);
    const auto data = shared_file(set.data);
    if (!config || !data) return;
    const TempDir dir;
    const std::vector<std::string> lines = read_lines(*data);
    std::string input = publish(std::span(lines).subspan(set.has_header ? 1 : 0));
    if (set.has_header) input += " data_config { header: '" + lines[0] + "' }";
    run({"train", *config, "--input", *data, "--model-dir", dir / "file"});
    const Exit exit =
        run({"train", *config, "--set", input, "--until-end", "--model-dir", dir / "topic"});
    ASSERT_EQ(exit.status, 0) << exit.err;
    EXPECT_TRUE(model_bits(dir / "topic") == model_bits(dir / "file")) << set.data;
  }
}

TEST_F(FromKafka, KillsAndThreadsChangeNoBit) {
  const std::string config = dir_.write("config", kClickConfig);
  const std::string data = dir_.write("data", to_csv(make_clicks(1'500'000)));
  run({"train", config, "--input", data, "--model-dir", dir_ / "file"});
  const std::string expected = model_bits(dir_ / "file");

  const std::string input = publish(read_lines(data));
  const auto training = [&](const std::string& model, const std::string& option,
                            const std::string& value) {
    return std::vector<std::string>{"train",       config,       "--set", input, "--until-end",
                                    "--model-dir", dir_ / model, option,  value};
  };
  for (const char* threads : {"1", "2", "4"}) {
    run(training(threads, "--threads", threads));
    EXPECT_TRUE(model_bits(dir_ / threads) == expected) << threads;
  }
  const auto often = training("killed", "--set", "train_config { save_checkpoints_steps: 200 }");
  EXPECT_EQ(train_with_kills(often, dir_ / "killed", 20), 20);
  EXPECT_TRUE(model_bits(dir_ / "killed") == expected);
}

TEST_F(FromKafka, RejectedRecordsGoToATopicOfTheirOwn) {
  const std::string rejects = create_topic(1);
  const std::string json = R"({"label":1,"time":5,"user":"ann","weight":1})";
  const Exit exit =
      run({"train", dir_.write("config", kClickConfig), "--until-end", "--model-dir",
           dir_ / "model", "--set",
           publish(std::array{json, std::string("oops"), json}) + " data_config { format: JSON }" +
               fmt::format("kafka_rejected_output {{ server: '{}' topic: '{}' }}", servers(),
                           rejects)});
  EXPECT_EQ(exit.number("examples"), 2);

  KafkaOptions options;
  options.servers = servers();
  options.topic = rejects;
  options.until_end = true;
  const Logger log = [](LogLevel, std::string_view) {};
  const auto source = make_kafka_source(options);
  Positions positions;
  source->open(positions, log);
  RecordBatch batch;
  while (source->read(batch, std::chrono::seconds(1)) && batch.size() == 0) batch.reset();
  ASSERT_EQ(batch.size(), 1);
  EXPECT_THAT(
      std::string(batch.bytes(0)),
      ::testing::HasSubstr(
          R"("partition":0,"offset":1,"cause":"\"oops\" is not one JSON object","record":"oops")"));
}

TEST_F(FromKafka, AMissingTopicIsNamed) {
  const Exit exit =
      run({"train", dir_.write("config", kClickConfig), "--model-dir", dir_ / "model", "--set",
           "kafka_train_input { server: '" + servers() + "' topic: 'absent' }"});
  EXPECT_EQ(exit.status, 1);
  EXPECT_THAT(exit.err, ::testing::HasSubstr("absent"));
}

}  // namespace
}  // namespace freshet::testing
