#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cmath>
#include <map>
#include <sstream>

#include "sources/kafka/kafka_producer.h"
#include "tests/kafka/admin.h"
#include "tests/sources/kafka/broker.h"
#include "tests/support/clicks.h"
#include "tests/support/golden.h"
#include "tests/support/program.h"

namespace freshet::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

struct Scored {
  int label;
  double prediction;
};

double positives(const std::vector<Scored>& examples) {
  return static_cast<double>(std::ranges::count(examples, 1, &Scored::label));
}

// NaN without two classes.
double auc_by_pairs(const std::vector<Scored>& examples) {
  double pairs = 0;
  double ordered = 0;
  for (const Scored& high : examples) {
    for (const Scored& low : examples) {
      if (high.label <= low.label) continue;
      ++pairs;
      ordered += high.prediction == low.prediction ? 0.5 : high.prediction > low.prediction ? 1 : 0;
    }
  }
  return ordered / pairs;
}

template <class Weight>
double mean_auc(const std::map<std::string, std::vector<Scored>>& groups, Weight weight) {
  double sum = 0;
  double weights = 0;
  for (const auto& [name, group] : groups) {
    if (std::isnan(auc_by_pairs(group))) continue;
    sum += weight(group) * auc_by_pairs(group);
    weights += weight(group);
  }
  return sum / weights;
}

double best_f1(const std::vector<Scored>& examples) {
  double best = 0;
  for (const Scored& threshold : examples) {
    std::vector<Scored> chosen = examples;
    std::erase_if(chosen, [&](const Scored& one) { return one.prediction < threshold.prediction; });
    const double precision = positives(chosen) / static_cast<double>(chosen.size());
    const double recall = positives(chosen) / positives(examples);
    if (recall > 0) best = std::max(best, 2 * precision * recall / (precision + recall));
  }
  return best;
}

// The model sees only the item, so that predictions tie. A click is rare, and no probability
// reaches a half.
constexpr const char* kConfig = R"(
  data_config {
    label_fields: "label" sample_weight: "weight" batch_size: 50
    input_fields { input_name: "label" input_type: FLOAT }
    input_fields { input_name: "item" }
    input_fields { input_name: "user" }
    input_fields { input_name: "session" input_type: INT64 }
    input_fields { input_name: "weight" input_type: FLOAT }
  }
  feature_configs { input_names: "item" }
  feature_configs { input_names: "user" feature_name: "uid" feature_type: PassThroughFeature }
  model_config { model_class: "Linear" })";

class Evaluation : public ::testing::Test {
 protected:
  Evaluation() {
    std::uint64_t state = 1;
    const auto below = [&](std::uint64_t bound) {
      state = state * 6364136223846793005 + 1442695040888963407;
      return (state >> 33) % bound;
    };
    for (int i = 0; i < 1000; ++i) {
      const std::uint64_t item = below(12);
      labels_.push_back(below(40) <= item ? 1 : 0);
      users_.push_back(fmt::format("u{}", below(below(90) + 1)));
      sessions_.push_back(std::to_string(i / 7));
      rows_ += fmt::format("{},{},{},{}{},{}\n", labels_.back(), item, users_.back(),
                           i % 2 == 0 ? "0" : "", sessions_.back(), 1 + below(3));
    }
    data_ = dir_.write("data", rows_);
  }

  Exit train(const std::string& more) {
    return run({"train", dir_.write("config", kConfig + more), "--input", data_, "--eval-input",
                data_, "--model-dir", dir_ / "model"});
  }

  TempDir dir_;
  std::vector<int> labels_;
  std::vector<std::string> users_;
  std::vector<std::string> sessions_;
  std::string rows_;
  std::string data_;
};

TEST_F(Evaluation, MetricsAgreeWithTheirDefinitions) {
  const Exit trained = train(R"(eval_config {
    metrics_set { auc {} }
    metrics_set { gauc { uid_field: "uid" } }
    metrics_set { gauc { uid_field: "uid" reduction: "mean_by_sample_num" } }
    metrics_set { session_auc { session_id_field: "session" reduction: "mean_by_positive_num" } }
    metrics_set { max_f1 {} }
    metrics_set { mean_absolute_error {} }
    metrics_set { mean_squared_error {} }
    metrics_set { root_mean_squared_error {} } })");
  ASSERT_EQ(trained.status, 0) << trained.err;

  std::istringstream predictions(run({"predict", dir_ / "model", "--input", data_}).out);
  std::vector<Scored> all;
  std::map<std::string, std::vector<Scored>> users;
  std::map<std::string, std::vector<Scored>> sessions;
  double absolute = 0;
  double squared = 0;
  for (std::size_t i = 0; i < labels_.size(); ++i) {
    Scored scored{labels_[i], 0};
    ASSERT_TRUE(predictions >> scored.prediction);
    for (auto* group : {&all, &users[users_[i]], &sessions[sessions_[i]]}) group->push_back(scored);
    absolute += std::abs(scored.prediction - scored.label) / 1000;
    squared += std::pow(scored.prediction - scored.label, 2) / 1000;
  }
  const std::map<std::string, double> expected{
      {"auc", auc_by_pairs(all)},
      {"gauc", mean_auc(users, [](const auto&) { return 1; })},
      {"gauc_2", mean_auc(users, [](const auto& group) { return 1.0 * group.size(); })},
      {"session_auc", mean_auc(sessions, positives)},
      {"max_f1", best_f1(all)},
      {"mean_absolute_error", absolute},
      {"mean_squared_error", squared},
      {"root_mean_squared_error", std::sqrt(squared)}};

  // A rejected record must not shift the groups of those after it.
  const Exit evaluated = run({"eval", dir_ / "model", "--input", "-"}, "1,1,u1,oops,1\n" + rows_);
  EXPECT_EQ(evaluated.number("rejected"), 1);
  for (const auto& [name, value] : expected) {
    EXPECT_NEAR(Json::parse(trained.out)["eval"].at(name), value, 1e-6) << name;
    EXPECT_NEAR(evaluated.number(name), value, 1e-6) << name;
  }
  EXPECT_FALSE(Json::parse(trained.out).contains("gauc"));
}

TEST_F(Evaluation, OnlyALabelOfOneIsAPositive) {
  train("eval_config { metrics_set { auc {} } metrics_set { gauc { uid_field: 'user' } } }");
  const Exit exit = run({"eval", dir_ / "model", "--input", "-"}, "0.9,11,u,1,1\n0,0,u,1,1\n");
  EXPECT_TRUE(Json::parse(exit.out).at("auc").is_null());
  EXPECT_EQ(exit.number("gauc"), 0);
}

TEST_F(Evaluation, TrainingDoesNotReadTheGroups) {
  data_ = dir_.write("data", "1,1,u,oops,1\n");
  const Exit exit = run({"train", dir_.write("config", kConfig), "--set",
                         "eval_config { metrics_set { gauc { uid_field: 'session' } } }", "--input",
                         data_, "--model-dir", dir_ / "model"});
  EXPECT_EQ(exit.number("examples"), 1);
}

TEST_F(Evaluation, NumExamplesIsRoundedUpToBatches) {
  const Json summary = Json::parse(train("eval_config { num_examples: 101 }").out);
  EXPECT_EQ(summary["examples"], 1000);
  EXPECT_EQ(summary["eval"]["examples"], 150);
  EXPECT_EQ(std::ranges::count(run({"predict", dir_ / "model", "--input", data_}).out, '\n'), 1000);
}

TEST_F(Evaluation, SaysWhatItDoesNotReport) {
  const Exit exit = train(R"(model_config { loss_type: L2_LOSS } eval_config { eval_online: true
    metrics_set { accuracy {} } metrics_set { max_f1 {} } metrics_set { mean_squared_error {} } })");
  EXPECT_THAT(exit.err, HasSubstr("accuracy: is not reported, as it needs num_class"));
  EXPECT_THAT(exit.err, HasSubstr("max_f1: is not reported, as it needs a classification loss"));
  EXPECT_THAT(exit.err, HasSubstr("only evaluation reports mean_squared_error"));
  EXPECT_THAT(exit.out, Not(HasSubstr("max_f1")));
}

TEST_F(Evaluation, BadMetricsAreNamed) {
  for (const auto& [metric, message] :
       {std::pair("gauc {}", "uid_field: is missing"),
        {"session_auc { session_id_field: 'visit' }", "\"visit\" is not in"},
        {"gauc { uid_field: 'uid' reduction: 'sum' }", "reduction: must be one of"},
        {"", "names no metric"}}) {
    const Exit exit = train(fmt::format("eval_config {{ metrics_set {{ {} }} }}", metric));
    EXPECT_EQ(exit.status, 2);
    EXPECT_THAT(exit.err, HasSubstr(message));
  }
}

class KafkaEvaluation : public BrokerTest {
 protected:
  static std::string input(const char* role, const std::string& topic, const std::string& group) {
    return fmt::format(" kafka_{}_input {{ server: '{}' topic: '{}' group: '{}' }}", role,
                       servers(), topic, group);
  }

  static void publish(const std::string& topic, const std::vector<Click>& clicks) {
    KafkaProducer producer(servers());
    for (const Click& click : clicks) producer.produce(topic, 0, click.csv());
    producer.flush();
  }

  TempDir dir_;
};

TEST_F(KafkaEvaluation, ReadsToTheEndOrTheLimitAndCommitsNothing) {
  const std::string topic = create_topic(1);
  const std::vector<Click> clicks = make_clicks(500);
  publish(topic, clicks);
  const std::string config =
      dir_.write("config", kClickConfig + input("train", topic, topic) +
                               input("eval", topic, topic) + "train_config { num_steps: 2 }");
  const Exit trained = run({"train", config, "--model-dir", dir_ / "model"});
  ASSERT_EQ(trained.status, 0) << trained.err;
  const Json evaluation = Json::parse(trained.out)["eval"];
  EXPECT_EQ(evaluation["examples"], 500);
  EXPECT_EQ(evaluation["loss"],
            run({"eval", dir_ / "model", "--input", "-"}, to_csv(clicks)).number("loss"));

  const Exit limited = run({"eval", dir_ / "model", "--set",
                            input("eval", topic, topic) + "eval_config { num_examples: 90 }"});
  EXPECT_EQ(limited.number("examples"), 96);
  EXPECT_EQ(committed_offsets(servers(), topic, topic, 1).at(0), 64);
}

TEST_F(KafkaEvaluation, AnInputOnTheCommandLineDropsIt) {
  const std::string absent = unique_name();
  const std::string data = dir_.write("data", to_csv(make_clicks(50)));
  const std::string config = dir_.write("config", kClickConfig + input("eval", absent, "group"));
  const Exit dropped = run({"train", config, "--input", data, "--model-dir", dir_ / "model"});
  EXPECT_EQ(dropped.status, 0);
  EXPECT_THAT(dropped.out + dropped.err, Not(::testing::ContainsRegex("\"eval\"|Kafka")));

  const Exit kept = run({"train", config, "--set", "train_input_path: '" + data + "'",
                         "--model-dir", dir_ / "model"});
  EXPECT_EQ(kept.status, 1);
  EXPECT_THAT(kept.err, HasSubstr(absent));
}

}  // namespace
}  // namespace freshet::testing
