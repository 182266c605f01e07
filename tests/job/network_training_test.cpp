// Jobs that train networks.

#include <fmt/format.h>
#include <hwy/targets.h>

#include <map>
#include <set>
#include <thread>

#include "engine/config/load_settings.h"
#include "job/inputs.h"
#include "job/scoring.h"
#include "sinks/checkpoint/checkpoint.h"
#include "tests/job/job_fixture.h"
#include "tests/support/config_parts.h"
#include "tests/support/program.h"

namespace freshet::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;
using ::testing::ThrowsMessage;

const std::string kData = click_data("batch_size: 200 max_batch_wait_secs: 0") + R"(
model_config {
  feature_groups { group_name: "wide" wide_deep: WIDE feature_names: ["user", "tags", "price"] }
  feature_groups { group_name: "deep" feature_names: ["user", "tags", "price"] }
}
)";

std::string features(std::string_view all, std::string_view user = "",
                     std::string_view tags = "feature_type: TagFeature") {
  return fmt::format(
      "feature_configs {{ input_names: 'user' {0} {1} }}\nfeature_configs {{ input_names: 'tags' "
      "{0} {2} }}\n"
      "feature_configs {{ input_names: 'price' feature_type: RawFeature {0} }}\n",
      all, user, tags);
}

const std::string kFm = "model_config { model_class: 'FM' fm {} }\n";
const std::string kOnes = "embedding_dim: 1 initializer { constant_initializer { consts: 1 } }";

// Has a little of everything.
const std::string kDeepFm =
    kData +
    features("embedding_dim: 4", "",
             "feature_type: SequenceFeature sequence_combiner { attention {} }") +
    optimizer("adagrad", 0.1) + optimizer("adam", 0.01) + R"(
    stream_config { time_field: "time" step_secs: 60 }
    train_config { gradient_clipping_by_norm: 1 }
    model_config {
      model_class: "DeepFM" embedding_regularization: 1e-5 ev_params { filter_freq: 2 steps_to_live: 20 }
      deepfm { dnn { hidden_units: [8, 4] dropout_ratio: [0.1, 0] } final_dnn { hidden_units: 4 } }
    })";

class NetworkTraining : public JobFixture {
 protected:
  NetworkTraining() { config_text_ = kDeepFm; }

  // Of every key of a variable, or a dense variable.
  [[nodiscard]] std::vector<float> values(const std::string& name) const {
    const Checkpoint checkpoint = Checkpoint::require_latest(dir_ / model_);
    const BundleReader bundle(checkpoint.prefix());
    return bundle.read<float>(bundle.contains(name) ? name
                                                    : name + "/embedding_weights/part_0-values");
  }

  Metrics push(std::size_t begin, std::size_t end, const std::string& more = "") {
    Job job = Job::open(config(more), options());
    job.start();
    for (std::size_t i = begin; i < end; ++i) job.push(clicks_[i].csv());
    job.stop();
    return job.metrics();
  }

  const std::vector<Click> clicks_ = make_clicks(3000);
};

// With all weights 1 and only the price, which is 1: z = 1, and the gradient is 2 (1 - 0.75).
constexpr const char* kOnePrice = "0.75,1,,,1,1\n";
const std::string kWidePrice = "input_layer/price_weighted_by_price_raw_proj_val_embedding";
const std::string kDeepPrice = "input_layer_1/price_weighted_by_price_raw_proj_val_embedding";

TEST_F(NetworkTraining, OptimizersAreSplitAsInEasyRec) {
  config_text_ = kData + features(kOnes) + optimizer("momentum", 0.1) +
                 optimizer("momentum", 0.01) +
                 "model_config { loss_type: L2_LOSS embedding_regularization: 1 }\n";
  train(kOnePrice, kFm);
  EXPECT_THAT(values(kWidePrice), ElementsAre(FloatNear(1 - 0.1 * 1.5, 1e-6)));
  EXPECT_THAT(values(kDeepPrice), ElementsAre(FloatNear(1 - 0.1, 1e-6)));
  EXPECT_THAT(values("fm_bias"), ElementsAre(FloatNear(-0.01 * 0.5, 1e-6)));
  EXPECT_THAT(log_, HasSubstr("the first optimizer trains all tables"));

  // A price of 0 leaves z = 0, whatever the kernel.
  model_ = "three";
  config_text_ += optimizer("adagrad", 0.001);
  train("1,1,,,0,1\n", "model_config { model_class: 'WideAndDeep' wide_and_deep {} }");
  EXPECT_THAT(values("deep_out/bias"), ElementsAre(FloatNear(0.001 * 2 / std::sqrt(4.1), 1e-8)));
  const auto columns =
      Checkpoint::require_latest(dir_ / model_).manifest().tables.back().layout.columns;
  EXPECT_EQ(columns.at(1).slots.at(0).name, "Momentum");
}

TEST_F(NetworkTraining, GradientsAreScaledThenClippedUnlessFrozen) {
  config_text_ = kData + features(kOnes) + kFm +
                 optimizer("momentum", 1, "", "embedding_learning_rate_multiplier: 0.5") +
                 "model_config { loss_type: L2_LOSS embedding_regularization: 1 }";
  train(kOnePrice,
        "train_config { gradient_clipping_by_norm: 0.1 freeze_gradient: 'input_layer_1.*weights:0' "
        "}");
  const float scale = 0.1F / std::hypot(0.75F, 0.5F);
  EXPECT_THAT(values(kWidePrice), ElementsAre(FloatNear(1 - 0.75F * scale, 1e-6)));
  EXPECT_THAT(values("fm_bias"), ElementsAre(FloatNear(-0.5F * scale, 1e-6)));
  EXPECT_THAT(values(kDeepPrice), ElementsAre(1));
}

TEST_F(NetworkTraining, TheDensePenaltyShrinksKernelsAlone) {
  config_text_ =
      kData + features(kOnes) + optimizer("momentum", 0.5, "momentum_optimizer_value: 0") +
      "model_config { model_class: 'WideAndDeep' wide_and_deep { l2_regularization: 0.5 } }";
  train("1,1,,,0,1\n");
  std::vector<float> kernel = values("deep_out/kernel");
  const std::vector<float> bias = values("deep_out/bias");
  train("1,1,,,0,1\n1,1,,,0,0\n");
  for (float& weight : kernel) weight *= 0.75F;
  EXPECT_THAT(values("deep_out/kernel"), Pointwise(FloatNear(1e-7), kernel));
  EXPECT_EQ(values("deep_out/bias"), bias);
}

TEST_F(NetworkTraining, SchedulesCountBatches) {
  const std::string schedule =
      "learning_rate { manual_step_learning_rate { initial_learning_rate: 0.5 "
      "schedule { step: 2 learning_rate: 0.125 } } }";
  config_text_ = kData + features("embedding_dim: 1") + "data_config { batch_size: 2 }\n";
  const std::string rows = "1,1,,,0,1\n1,1,,,0,1\n1,1,,,0,1\n1,1,,,0,1\n1,1,,,0,1\n";
  train(rows, kFm +
                  "model_config { loss_type: HINGE_LOSS } train_config { optimizer_config { "
                  "momentum_optimizer { "
                  "momentum_optimizer_value: 0 " +
                  schedule + " } } }");
  EXPECT_THAT(values("fm_bias"), ElementsAre(1));  // The hinge is flat from there.
  model_ = "linear";
  // FTRL with a power of 0 and a constant gradient of -1/16 gives w = rate * examples / 16.
  train("1,1,,,0,0.0625\n1,1,,,0,0.0625\n1,1,,,0,0.0625\n1,1,,,0,0.0625\n1,1,,,0,0.0625\n",
        "model_config { model_class: 'Linear' loss_type: HINGE_LOSS } train_config { "
        "optimizer_config { "
        "ftrl_optimizer { learning_rate_power: 0 " +
            schedule + " } } }");
  EXPECT_THAT(std::span(sink_->predictions).last(5),
              ElementsAre(0, 0.5 / 16, 1.0 / 16, 1.5 / 16, 2.0 / 16));
  EXPECT_THAT(values("linear_bias"), ElementsAre(0.125 * 5 / 16));
}

TEST_F(NetworkTraining, ALinearModelTakesAnyOptimizer) {
  config_text_ = kClickConfig;
  train(to_csv(clicks_, 0, 500),
        optimizer("adagrad", 0.25, "initial_accumulator_value: 1") +
            "model_config { ev_params { filter_freq: 0 steps_to_live: 0 } }");
  std::map<std::string, std::pair<double, double>> weights;  // With their sums of squares.
  for (std::size_t i = 0; i < 500; ++i) {
    std::map<std::string, double> x{{"bias", 1}, {"price", clicks_[i].price}};
    if (!clicks_[i].user.empty()) x["user " + clicks_[i].user] = 1;
    for (const std::string& tag : clicks_[i].tags) ++x["tag " + tag];
    double margin = 0;
    for (const auto& [name, value] : x) margin += weights[name].first * value;
    const double prediction = 1 / (1 + std::exp(-margin));
    ASSERT_NEAR(sink_->predictions[i], prediction, 1e-5);
    for (const auto& [name, value] : x) {
      const double gradient = (prediction - clicks_[i].label) * clicks_[i].weight * value;
      auto& [weight, squares] = weights[name];
      weight -= 0.25 * gradient / std::sqrt(1 + (squares += gradient * gradient));
    }
  }
}

// Clipping, even at a norm that is never met, sends a linear model through its network.
TEST_F(NetworkTraining, ALinearModelLearnsAsItsNetworkWould) {
  config_text_ = kClickConfig;
  const std::string tags = "feature_type: TagFeature";
  config_text_.insert(config_text_.find(tags), "combiner: 'sqrtn' ");
  for (const std::string name : {"adagrad", "adamw", "momentum", "rms_prop"}) {
    const std::string rule = optimizer(name, 0.02, "", "embedding_learning_rate_multiplier: 2");
    model_ = name;
    const Metrics direct = train(to_csv(clicks_, 0, 1000), rule);
    const std::vector<float> predictions(sink_->predictions.end() - 1000, sink_->predictions.end());
    model_ = name + "-network";
    const Metrics general =
        train(to_csv(clicks_, 0, 1000), rule + "train_config { gradient_clipping_by_norm: 1e9 }");
    EXPECT_EQ(direct.keys, general.keys);
    EXPECT_EQ(direct.waiting_keys, general.waiting_keys);
    EXPECT_THAT(std::span(sink_->predictions).last(1000),
                ::testing::Pointwise(FloatNear(1e-4F), predictions))
        << name;
  }
}

TEST_F(NetworkTraining, EveryInstructionSetLearnsAlike) {
  config_text_ = kData + features("embedding_dim: 21") + optimizer("adagrad", 0.05) +
                 R"(model_config { model_class: "DeepFM"
                      deepfm { dnn { hidden_units: [37, 8] activation: "tanh" use_bn: false } } })";
  train(to_csv(clicks_, 0, 600), "");
  const auto expected = sink_->predictions;
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    model_ = hwy::TargetName(target);
    hwy::SetSupportedTargetsForTest(target);
    train(to_csv(clicks_, 0, 600), "");
    hwy::SetSupportedTargetsForTest(0);
    EXPECT_THAT(std::span(sink_->predictions).last(600),
                ::testing::Pointwise(FloatNear(1e-5F), expected))
        << model_;
  }
}

TEST_F(NetworkTraining, CountsAreThoseOfOccurrencesHoweverMany) {
  config_text_ = kData + features("embedding_dim: 16") + kFm + optimizer("adagrad", 0.1);
  std::string row = "1,1,ann,";
  for (int i = 0; i < 50'000; ++i) row += "t|";
  const Metrics metrics =
      train(row + ",1,1\n" + row + ",1,1\n", "model_config { ev_params { filter_freq: 3 } }");
  EXPECT_EQ(metrics.keys, 1);
  EXPECT_EQ(metrics.waiting_keys, 2);
  const Checkpoint checkpoint = Checkpoint::require_latest(dir_ / model_);
  EXPECT_THAT(checkpoint.read_part(checkpoint.manifest().tables[1], 0).admitted.counts,
              ElementsAre(100'000));
}

TEST_F(NetworkTraining, StopsCarryAPartBatchOverAndChangeNoBit) {
  push(0, 3000);
  const std::string whole = bits();
  model_ = "parts";
  for (std::size_t begin = 0; begin < 3000; begin += 375) {
    EXPECT_EQ(push(begin, begin + 375).examples, begin + 375);
    EXPECT_EQ(sink_->predictions.size(), 3000 + begin + 375);
  }
  EXPECT_TRUE(bits() == whole);
}

TEST_F(NetworkTraining, HeldExamplesSurviveANewFeature) {
  config_text_ = kData + features("embedding_dim: 4") + kFm + optimizer("adagrad", 0.1);
  push(0, 400);
  const std::vector<float> expected = values(kDeepPrice);
  model_ = "changed";
  push(0, 300);
  // It comes first in the list, and never has a key.
  config_text_ =
      "feature_configs { feature_name: 'new' feature_type: LookupFeature kv_separator: ':' "
      "input_names: ['user', 'blank'] }\n" +
      config_text_ +
      "data_config { input_fields { input_name: 'blank' } } model_config { feature_groups { "
      "group_name: 'wide' wide_deep: WIDE feature_names: ['new', 'user', 'tags', 'price'] } }";
  Job job = Job::open(config());
  job.start();
  for (std::size_t i = 300; i < 400; ++i) job.push(clicks_[i].csv() + ",");
  job.stop();
  EXPECT_EQ(values(kDeepPrice), expected);
}

TEST_F(NetworkTraining, SinksHearOfEveryRecordInOrder) {
  config_text_ = kData + features("embedding_dim: 4") + kFm + optimizer("adagrad", 0.1);
  const Metrics metrics =
      train(to_csv(clicks_, 0, 199) + "oops\n" + to_csv(clicks_, 199, 450) + "again\n");
  ASSERT_EQ(sink_->predictions.size(), 452);
  EXPECT_THAT(sink_->rejected, ElementsAre("oops", "again"));
  double loss = 0;
  for (std::size_t i = 0; i < 450; ++i) {
    loss -= std::log(std::abs(1 - clicks_[i].label - sink_->predictions[i < 199 ? i : i + 1]));
  }
  EXPECT_NEAR(metrics.loss, loss / 450, 1e-6);
  EXPECT_EQ(Checkpoint::require_latest(dir_ / model_).manifest().batches, 3);
}

TEST_F(NetworkTraining, ASlowStreamIsLearnedWithoutUpsettingBatchNorm) {
  Job job = Job::open(config("data_config { max_batch_wait_secs: 0.01 }"));
  job.start();
  job.push("1,1000,ann,x,1,1");
  EXPECT_TRUE(eventually([&] { return !std::isnan(job.metrics().loss); }));
  job.stop();
  EXPECT_THAT(values("final_dnn/dnn_0/bn/moving_variance"), ::testing::Each(1));
  EXPECT_NE(values("output/bias").at(0), 0);
}

TEST_F(NetworkTraining, UnknownKeysPredictAsMissingOnes) {
  train(to_csv(clicks_));
  Predictor predictor = Predictor::open(dir_ / model_);
  EXPECT_EQ(predictor.predict(",,stranger,x,1,"), predictor.predict(",,,x,1,"));
}

TEST_F(NetworkTraining, ScatteredFeaturesLearnInFixedMemory) {
  config_text_ = kData +
                 features("embedding_dim: 4 scattered { size: 20001 with_sign_hash: true }") + kFm +
                 optimizer("adagrad", 0.5) + "data_config { batch_size: 10 }";
  std::string rows;
  for (int i = 0; i < 3000; ++i) rows += fmt::format("{},1,u{},,0,1\n", i % 2, i % 50);
  const std::string half = rows.substr(0, rows.find('\n', rows.size() / 2) + 1);
  EXPECT_EQ(train(half).keys, 0);
  train(rows);
  EXPECT_EQ(values("input_layer_1/user_embedding/embedding_weights/Adagrad").size(), 20001);
  Predictor predictor = Predictor::open(dir_ / model_);
  for (int i = 0; i < 50; ++i)
    EXPECT_NEAR(predictor.predict(fmt::format(",,u{},,0,", i)), i % 2, 0.25);
}

TEST_F(NetworkTraining, HugeValuesLeaveEverythingFinite) {
  for (const char* name : {"adagrad", "adam", "momentum", "ftrl"}) {
    model_ = name;
    config_text_ =
        kData + features("embedding_dim: 4") + optimizer(name, 0.1) +
        "data_config { batch_size: 16 } model_config { model_class: 'DeepFM' loss_type: L2_LOSS "
        "deepfm { dnn { hidden_units: [8, 8] } } }";
    std::string rows;
    for (std::size_t i = 0; i < 600; i += 20)
      rows += to_csv(clicks_, i, i + 20) + "1e15,1,ann,x,-1e15,1e6\n";
    EXPECT_TRUE(std::isfinite(train(rows).loss));
    const BundleReader bundle(Checkpoint::require_latest(dir_ / model_).prefix());
    for (const auto& [tensor, entry] : bundle.entries()) {
      if (entry.type != DataType::kFloat) continue;
      EXPECT_TRUE(std::ranges::all_of(bundle.read<float>(tensor), [](float x) {
        return std::isfinite(x);
      })) << tensor;
    }
  }
}

TEST_F(NetworkTraining, ChangesThatWouldMisreadTheModelAreRefused) {
  push(0, 10);
  for (const auto& [text, cause] : std::map<std::string, std::string>{
           {"model_config { deepfm { dnn { hidden_units: 2 dropout_ratio: 0 } } }", "dnn 8-4-2"},
           {"model_config { deepfm { wide_output_dim: 2 } }", "wide 1; deep 4) and is now"},
           {"model_config { feature_groups { group_name: 'deep' feature_names: ['price', 'user', "
            "'tags'] } }",
            "was [user, price, tags] and is now [price, user, tags]"}}) {
    const Config changed = config(text);
    EXPECT_THAT([&] { Job::open(changed); }, ThrowsMessage<ConfigError>(HasSubstr(cause)));
  }
  config_text_.replace(config_text_.find("adagrad"), 7, "momentum");
  EXPECT_THAT([&] { Job::open(config()); },
              ThrowsMessage<ConfigError>(HasSubstr("was adagrad_optimizer")));
}

TEST_F(NetworkTraining, BadSettingsAreNamed) {
  const std::string start = kData + optimizer("adam", 0.1);
  const std::string four = features("embedding_dim: 4");
  for (
      const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
          {kDeepFm + "data_config { batch_size: 1 }", "use_bn: normalises each batch"},
          {kDeepFm + "model_config { num_class: 3 }", "num_class: is not supported"},
          {kDeepFm + "model_config { variational_dropout { regularization_lambda: 1 } }",
           "variational_dropout: is not supported"},
          {kDeepFm +
               "model_config { feature_groups { sequence_features { seq_att_map { key: 'a' } } } }",
           "sequence_features: is not supported"},
          {kDeepFm + "model_config { deepfm { dnn { activation: 'prelu' } } }",
           "activation: must be one of"},
          {kDeepFm + "model_config { deepfm { dnn { hidden_unit: 3 } } }", "hidden_unit"},
          {kDeepFm + "model_config { feature_groups { group_name: 'wide' feature_names: 'user' } }",
           "must be WIDE"},
          {kDeepFm + "train_config { freeze_gradient: '(' }", "freeze_gradient"},
          {kDeepFm + optimizer("adam", 1), "from 1 to 2 times"},
          {start + four + "model_config { model_class: 'FM' }", "fm: is missing"},
          {start + four + "model_config { model_class: 'DeepFM' deepfm { wide_output_dim: 4 } }",
           "must be 1 without"},
          {start + kFm + features("embedding_dim: 4", "embedding_dim: 8"), "FM needs one width"},
          {start + kFm + features(""), "embedding_dim: must be from 1"},
          {start + kFm + features("embedding_dim: 4 combiner: 'mean'"), "divides the number out"},
          {start + kFm + features("embedding_dim: 4", "initializer {}"), "initializer: is empty"},
          {start + kFm + features("embedding_dim: 4", "scattered { size: 8 with_sign_hash: true }"),
           "must be odd"},
          {start + kFm +
               features("embedding_dim: 4", "embedding_name: 's'",
                        "embedding_name: 's' combiner: 'mean'"),
           "must agree with"},
          {start + kFm +
               features("embedding_dim: 4", "",
                        "sequence_combiner { text_cnn { num_filters: 2 } }"),
           "text_cnn: is not supported"}}) {
    const Config faulty = Config::from_text(text);
    EXPECT_THAT([&] { (void)faulty.describe(); }, ThrowsMessage<ConfigError>(HasSubstr(cause)));
  }
}

using NetworkTrainingThreaded = NetworkTraining;

TEST_F(NetworkTrainingThreaded, ThreadsAndPredictionsChangeNoBit) {
  const std::string more = "data_config { batch_size: 600 }";
  const std::string expected = bits_after(to_csv(clicks_), more, 1);
  Job job = Job::open(config(more).set_input(dir_ / "data.csv"), options(4));
  Predictor predictor = job.predictor();
  job.start();
  for (std::size_t i = 0; !job.wait_for({}); ++i) {
    ASSERT_THAT(predictor.predict(clicks_[i % clicks_.size()].csv()), FloatNear(0.5, 0.5));
  }
  EXPECT_TRUE(bits() == expected);
  EXPECT_EQ(predictor.predict(clicks_.back().csv()),
            Predictor::open(dir_ / model_).predict(clicks_.back().csv()));
}

TEST_F(NetworkTrainingThreaded, ThreadsChangeNoBitOfAFilesPredictions) {
  const std::string rows = to_csv(clicks_);
  train(rows);
  const Checkpoint checkpoint = Checkpoint::require_latest(dir_ / model_);
  LiveModel live(load_settings(checkpoint.config().layers()), &checkpoint);
  const std::string path = dir_.write("many.csv", rows + rows + rows + rows);
  const auto predict = [&](int threads) {
    const auto sink = std::make_shared<RecordingSink>();
    const auto input = make_file_input(live.settings().data, path, Purpose::kPredict);
    score_source(live, *input, {Purpose::kPredict, threads, options().log, {sink}});
    return sink->predictions;
  };
  const std::vector<float> alone = predict(1);
  ASSERT_EQ(alone.size(), 4 * clicks_.size());
  EXPECT_TRUE(predict(4) == alone);
  EXPECT_NEAR(alone.back(), Predictor::open(dir_ / model_).predict(clicks_.back().csv()), 1e-6);
}

}  // namespace
}  // namespace freshet::testing
