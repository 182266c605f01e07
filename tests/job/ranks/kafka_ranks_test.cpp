// Several ranks on the real broker. Each record has a key of its own: its number.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <csignal>

#include "tests/job/ranks/ranks.h"
#include "tests/kafka/admin.h"
#include "tests/sources/kafka/broker.h"
#include "tests/sources/kafka/reading.h"

namespace freshet::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::Pair;

constexpr const char* kColumns = R"(
data_config {
  label_fields: "label" batch_size: 64 max_batch_wait_secs: 0.1
  input_fields { input_name: "label" }
  input_fields { input_name: "number" input_type: INT64 }
}
stream_config { step_secs: 60 }
model_config { ev_params {} }
)";
constexpr const char* kLinear = R"(
feature_configs { input_names: "number" }
model_config { model_class: "Linear" })";
constexpr const char* kFm = R"(
feature_configs { input_names: "number" embedding_dim: 2 }
train_config { optimizer_config { adagrad_optimizer {
  learning_rate { constant_learning_rate { learning_rate: 0.1 } }
} } }
model_config {
  model_class: "FM" fm {}
  feature_groups { group_name: "wide" wide_deep: WIDE feature_names: "number" }
  feature_groups { group_name: "deep" feature_names: "number" }
})";

class RanksOnKafka : public BrokerTest {
 protected:
  // The next records, a second apart.
  void publish(int count, const std::function<int(int)>& partition_of) {
    std::vector<TestRecord> records;
    for (const int end = published_ + count; published_ < end; ++published_) {
      records.push_back({partition_of(published_), fmt::format("{},{}", published_ % 2, published_),
                         kTestEpochMs + published_ * std::int64_t{1000}});
    }
    produce(servers(), topic_, records);
  }

  [[nodiscard]] Words training(const std::string& more, bool until_end) const {
    const std::string input = fmt::format(
        "kafka_train_input {{ server: '{0}' topic: '{1}' group: '{1}' }}\n", servers(), topic_);
    Words words{"train",       dir_.write("config", kColumns + input + config_),
                "--model-dir", model_,
                "--set",       more};
    if (until_end) words.emplace_back("--until-end");
    return words;
  }

  void expect_one_effect_each(int first = 0) const {
    EXPECT_EQ(saved_examples(model_), published_ - first);
    std::map<std::string, int> next;
    for (const auto& [key, row] : saved_rows(model_)) {
      ASSERT_EQ(key.second, next.try_emplace(key.first, first).first->second++);
      ASSERT_EQ(row.freq, 1) << key.second;
    }
    ASSERT_FALSE(next.empty());
    for (const auto& [table, end] : next) EXPECT_EQ(end, published_) << table;
  }

  void kill_and_resume_on_fewer() {
    topic_ = create_topic(6);
    for (const auto& [ranks, victim] : {std::pair{"4", 2}, {"2", 0}}) {
      const std::int64_t before = saved_examples(model_);
      Ranks running(ranks, training("train_config { save_checkpoints_secs: 0.05 }", false));
      // Records keep coming, so the kill finds some that are learned but not saved.
      ASSERT_TRUE(eventually([&] {
        const bool saved = saved_examples(model_) > before + 1000;
        if (saved || published_ < before + 3000)
          publish(3000, [](int number) { return number * 7 / 5 % 6; });
        return saved;
      }));
      running.signal_rank(victim, SIGKILL);
      EXPECT_NE(running.wait().status, 0);
    }
    publish(500, [](int number) { return number % 6; });
    const Exit last = run_on(1, training("", true));
    ASSERT_EQ(last.status, 0) << last.err;
    expect_one_effect_each();
  }

  TempDir dir_;
  const std::string model_ = dir_ / "model";
  std::string config_ = kLinear;
  std::string topic_;
  int published_ = 0;
};

TEST_F(RanksOnKafka, KillsAndFewerRanksLeaveEachRecordOneEffect) { kill_and_resume_on_fewer(); }

TEST_F(RanksOnKafka, KillsAndFewerRanksLeaveEachRecordOneEffectOnANetwork) {
  config_ = kFm;
  kill_and_resume_on_fewer();
}

TEST_F(RanksOnKafka, IdleRanksHoldNothingUpAndTakeNewPartitions) {
  config_ = kFm;
  topic_ = create_topic(2);
  publish(1001, [](int) { return 1; });
  Ranks running("4", training("train_config { save_checkpoints_secs: 0.1 }", false));
  ASSERT_TRUE(eventually([&] { return saved_examples(model_) == 1001; }));
  KafkaAdmin(servers()).grow_topic(topic_, 3);
  publish(7, [](int) { return 2; });
  ASSERT_TRUE(eventually([&] { return saved_examples(model_) == 1008; }));
  running.signal_rank(3, SIGINT);
  const Exit exit = running.wait();
  ASSERT_EQ(exit.status, 0) << exit.err;
  expect_one_effect_each();
  EXPECT_THAT(committed_offsets(servers(), topic_, topic_, 3),
              ElementsAre(Pair(0, 0), Pair(1, 1001), Pair(2, 7)));
}

TEST_F(RanksOnKafka, AStartTimeCountsOnceForEveryPartition) {
  topic_ = create_topic(3);
  const auto in_turn = [](int number) { return number % 3; };
  const auto from = [](int number) {
    return fmt::format("kafka_train_input {{ offset_time: '{:010}' }}",
                       kTestEpochMs / 1000 + number);
  };
  publish(900, in_turn);
  ASSERT_EQ(run_on(4, training(from(898), true)).number("examples"), 2);
  publish(100, in_turn);
  ASSERT_EQ(run_on(2, training(from(0), true)).status, 0);
  expect_one_effect_each(898);
}

TEST_F(RanksOnKafka, ARankAheadInTimeWaitsForTheOthers) {
  topic_ = create_topic(2);
  publish(6000, [](int number) { return number < 3000 ? 1 : 0; });
  const Exit exit = run_on(2, training("", true));
  ASSERT_EQ(exit.status, 0) << exit.err;
  expect_one_effect_each();
  // Within a batch, which spans nine steps, one rank's records follow the other's. The partitions
  // are fifty apart.
  for (const auto& [key, row] : saved_rows(model_)) {
    ASSERT_NEAR(row.version, key.second / 60.0, 9) << key.second;
  }
}

}  // namespace
}  // namespace freshet::testing
