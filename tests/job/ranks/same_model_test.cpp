// Several ranks against one process, on the same files.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <csignal>

#include "freshet/job.h"
#include "sinks/bundle/model_dir.h"
#include "tests/job/ranks/ranks.h"
#include "tests/support/clicks.h"
#include "tests/support/config_parts.h"

namespace freshet::testing {
namespace {

using ::testing::DoubleNear;
using ::testing::Pointwise;

constexpr double kWeightTolerance = 1e-4;

// No number of ranks here divides the batch.
const std::string kData = click_data("batch_size: 101") + R"(
stream_config { time_field: "time" step_secs: 60 }
)";

constexpr const char* kEviction =
    "model_config { ev_params { filter_freq: 2 steps_to_live: 10 } }\n";
constexpr const char* kFm = "model_class: 'FM' fm {}";

std::string network(std::string_view model, std::string_view user = "") {
  return kData + optimizer("adagrad", 0.1) +
         fmt::format(R"(
    feature_configs {{ input_names: "user" embedding_dim: 4 {} }}
    feature_configs {{ input_names: "tags" embedding_dim: 4 feature_type: TagFeature }}
    feature_configs {{ input_names: "price" embedding_dim: 4 feature_type: RawFeature }}
    model_config {{
      {} embedding_regularization: 1e-4
      feature_groups {{ group_name: "wide" wide_deep: WIDE feature_names: ["user", "tags", "price"] }}
      feature_groups {{ group_name: "deep" feature_names: ["user", "tags", "price"] }}
    }}
    )",
                     user, model);
}

std::string linear(const std::string& more) {
  return kData + more + R"(
    feature_configs { input_names: "user" }
    feature_configs { input_names: "tags" feature_type: TagFeature }
    feature_configs { input_names: "price" feature_type: RawFeature }
    model_config { model_class: "Linear" ev_params { filter_freq: 2 steps_to_live: 10 } })";
}

struct Trained {
  Exit exit;
  SavedRows rows;
  std::vector<double> predictions;
  std::string rejected;
};

void expect_same_keys(const Trained& team, const Trained& alone) {
  for (const char* count :
       {"examples", "rejected", "keys", "waiting_keys", "evicted_keys", "step"}) {
    EXPECT_EQ(team.exit.number(count), alone.exit.number(count)) << count;
  }
  EXPECT_EQ(team.rejected, alone.rejected);
  ASSERT_EQ(team.rows.size(), alone.rows.size());
  for (const auto& [key, row] : alone.rows) {
    ASSERT_TRUE(team.rows.contains(key)) << key.first << " " << key.second;
    ASSERT_EQ(team.rows.at(key).freq, row.freq) << key.first << " " << key.second;
    ASSERT_EQ(team.rows.at(key).admitted, row.admitted);
  }
}

void expect_same_model(const Trained& team, const Trained& alone) {
  ASSERT_NO_FATAL_FAILURE(expect_same_keys(team, alone));
  EXPECT_NEAR(team.exit.number("loss"), alone.exit.number("loss"), kWeightTolerance);
  EXPECT_THAT(team.predictions, Pointwise(DoubleNear(kWeightTolerance), alone.predictions));
  for (const auto& [key, row] : alone.rows) {
    ASSERT_EQ(team.rows.at(key).version, row.version) << key.first << " " << key.second;
    ASSERT_THAT(team.rows.at(key).values, Pointwise(DoubleNear(kWeightTolerance), row.values));
  }
}

class RanksAgainstOne : public ::testing::Test {
 protected:
  [[nodiscard]] Words training(const std::string& model) const {
    return {"train",         dir_.write("config", config_),
            "--input",       input_,
            "--model-dir",   dir_ / model,
            "--predictions", dir_ / (model + ".scores"),
            "--rejected",    dir_ / (model + ".rejected")};
  }

  [[nodiscard]] Trained result(const Exit& exit, const std::string& model) const {
    if (exit.status != 0) throw std::runtime_error(exit.err);
    Trained trained{exit, saved_rows(dir_ / model), {}, read_file(dir_ / (model + ".rejected"))};
    for (const std::string& line : read_lines(dir_ / (model + ".scores"))) {
      trained.predictions.push_back(line == "nan" ? -1 : std::stod(line));
    }
    return trained;
  }

  // Into the model named after the number of ranks.
  [[nodiscard]] Trained train(int ranks) const {
    const std::string model = std::to_string(ranks);
    return result(run_on(ranks, training(model)), model);
  }

  // Returns the run of one process.
  template <class Expect>
  Trained compare(Expect expect, std::initializer_list<int> teams = {2, 4}) const {
    Trained alone = train(1);
    for (const int ranks : teams) {
      SCOPED_TRACE(fmt::format("{} ranks", ranks));
      const Trained team = train(ranks);
      EXPECT_EQ(team.exit.number("ranks"), ranks);
      expect(team, alone);
    }
    return alone;
  }

  void expect_same_linear_model(const std::string& config) {
    config_ = linear(config);
    compare([](const Trained& team, const Trained& alone) {
      expect_same_model(team, alone);
      EXPECT_EQ(team.predictions, alone.predictions);
      for (const auto& [key, row] : alone.rows) ASSERT_EQ(team.rows.at(key).values, row.values);
    });
  }

  TempDir dir_;
  const std::vector<Click> clicks_ = make_clicks(4000);
  std::string config_ = network(kFm) + kEviction;
  std::string input_ = dir_.write("data", to_csv(clicks_));
};

TEST_F(RanksAgainstOne, FmWithEviction) {
  const Exit alone = compare(expect_same_model).exit;
  EXPECT_GT(alone.number("evicted_keys"), 100);
  EXPECT_GT(alone.number("waiting_keys"), 10);
}

TEST_F(RanksAgainstOne, DeepFmWithClipping) {
  config_ = network(R"(model_class: "DeepFM" deepfm {
    dnn { hidden_units: [8, 4] use_bn: false } final_dnn { hidden_units: 4 use_bn: false } })") +
            kEviction + "train_config { gradient_clipping_by_norm: 0.02 }";
  compare(expect_same_model);
}

TEST_F(RanksAgainstOne, ScatteredVariables) {
  config_ = network(kFm, "scattered { size: 511 with_sign_hash: true }");
  compare(expect_same_model, {4});
}

TEST_F(RanksAgainstOne, RejectedRecordsAreReportedOnceAndInOrder) {
  std::string data;
  for (std::size_t i = 0; i < clicks_.size(); ++i)
    data += i % 37 == 5 ? "oops\n" : clicks_[i].csv() + "\n";
  input_ = dir_.write("data", data);
  // A rejected record takes a place in a team's batch, so the batches differ.
  config_ = network(kFm);
  const Trained alone = compare(expect_same_keys, {4});
  EXPECT_EQ(occurrences(alone.rejected, "\n"), 108);
}

TEST_F(RanksAgainstOne, SeveralFilesWithHeaders) {
  config_ += "data_config { with_header: true }";
  const std::string header = "label,time,user,tags,price,weight\n";
  dir_.write("part-1", header + to_csv(clicks_, 0, 1030));
  dir_.write("part-2", header);
  std::string reordered = "time,label,user,tags,price,weight\n";
  for (const Click& click : std::span(clicks_).subspan(1030)) {
    const std::string line = click.csv();
    reordered += fmt::format("{},{}{}\n", click.time, click.label, line.substr(line.find(',', 2)));
  }
  dir_.write("part-3", reordered);
  input_ = dir_ / "part-*";
  EXPECT_EQ(compare(expect_same_model, {4}).exit.number("examples"), 4000);
}

TEST_F(RanksAgainstOne, FewerRecordsThanRanks) {
  input_ = dir_.write("data", to_csv(clicks_, 0, 3));
  EXPECT_EQ(compare(expect_same_model, {4}).exit.number("examples"), 3);
}

TEST_F(RanksAgainstOne, AnyNumberOfRanksGoesOnWithAGrowingFile) {
  std::size_t records = 0;
  for (const int ranks : {4, 3, 1, 2}) {
    input_ = dir_.write("data", to_csv(clicks_, 0, records += 950));
    const Trained alone = train(1);
    SCOPED_TRACE(ranks);
    expect_same_model(result(run_on(ranks, training("changing")), "changing"), alone);
  }
}

TEST_F(RanksAgainstOne, KillsAndStopsInsideAFileCountNoRecordTwice) {
  config_ = network(kFm) + "data_config { num_epochs: 1000000000 }";
  std::int64_t saved = 0;
  for (const auto& [ranks, signal] : {std::pair{"4", SIGKILL}, {"3", SIGTERM}}) {
    Words words = training("2");
    words.insert(words.end(), {"--set", "train_config { save_checkpoints_steps: 17 }"});
    Ranks running(ranks, words);
    ASSERT_TRUE(eventually([&] { return saved_examples(dir_ / "2") > saved; }));
    running.signal_rank(1, signal);
    EXPECT_EQ(running.wait().status == 0, signal == SIGTERM);
    saved = saved_examples(dir_ / "2");
  }
  config_ += fmt::format("train_config {{ num_steps: {} }}", saved / 101 + 10);
  compare(expect_same_keys, {2});
}

TEST_F(RanksAgainstOne, APartFilledBatchOfOneProcessIsLearnedOnce) {
  config_ = network(kFm) + "data_config { max_batch_wait_secs: 0 }";
  for (const char* model : {"1", "4"}) {
    Job job = Job::open(Config::from_text(config_).set_model_dir(dir_ / model));
    job.start();
    for (const Click& click : std::span(clicks_).first(150)) job.push(click.csv());
    job.stop();
  }
  ASSERT_THAT(model_bits(dir_ / "4"), ::testing::HasSubstr("held "));
  input_ = dir_.write("data", to_csv(clicks_, 150));
  EXPECT_EQ(compare(expect_same_keys, {4}).exit.number("examples"), 4000);
}

TEST_F(RanksAgainstOne, Ftrl) { expect_same_linear_model(optimizer("ftrl", 0.1, "beta: 1")); }
TEST_F(RanksAgainstOne, SelfTuning) { expect_same_linear_model(""); }
TEST_F(RanksAgainstOne, Adagrad) { expect_same_linear_model(optimizer("adagrad", 0.1)); }

TEST_F(RanksAgainstOne, SdcaObjective) {
  config_ = linear(R"(train_config { optimizer_config {
    sdca_optimizer { l2_reg: 10 window_examples: 100000 target_gap: 1e-6 } } })");
  config_.replace(config_.find("filter_freq: 2"), std::strlen("filter_freq: 2 steps_to_live: 10"),
                  "");
  compare([](const Trained& team, const Trained& alone) {
    expect_same_keys(team, alone);
    EXPECT_NEAR(team.exit.number("objective") / alone.exit.number("objective"), 1, 2e-6);
    EXPECT_LE(team.exit.number("duality_gap"), 1e-6);
  });
}

TEST_F(RanksAgainstOne, EachOfFourRanksHoldsAQuarterOfTheRows) {
  config_ = network(kFm);
  input_ = dir_.write("data", to_csv(make_clicks(120'000)));
  const auto shard_sizes = [&](int ranks) {
    const std::string model = std::to_string(ranks);
    EXPECT_EQ(run_on(ranks, training(model)).status, 0);
    std::vector<double> sizes;
    const std::string last = latest_checkpoint(dir_ / model).value().filename().string() + ".data-";
    for (const auto& file : std::filesystem::directory_iterator(dir_ / model)) {
      if (file.path().filename().string().starts_with(last))
        sizes.push_back(static_cast<double>(file.file_size()));
    }
    return sizes;
  };
  const double whole = shard_sizes(1).at(0);
  EXPECT_THAT(shard_sizes(4), ::testing::AllOf(::testing::SizeIs(4),
                                               ::testing::Each(DoubleNear(whole / 4, whole / 20))));
}

TEST_F(RanksAgainstOne, OverTcpBetweenNetworkNamespaces) {
  constexpr int kForbidden = 77;
  Ranks ranks("namespaces", training("apart"));
  const Exit exit = ranks.wait();
  if (exit.status == kForbidden) GTEST_SKIP() << "cannot make network namespaces: " << exit.err;
  expect_same_model(result(exit, "apart"), train(1));
  // A third of what the ranks exchange goes from the second host to the first.
  const double exchanged = exit.number("bytes");
  EXPECT_GT(exchanged, 100'000);
  EXPECT_GT(std::stod(read_file(ranks.dir() / "crossed")), exchanged / 4);
}

}  // namespace
}  // namespace freshet::testing
