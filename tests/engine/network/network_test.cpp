#include "engine/network/network.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <hwy/targets.h>

#include <random>

#include "engine/config/load_settings.h"
#include "engine/features/example_decoder.h"
#include "engine/network/product.h"

namespace freshet::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::Pointwise;

constexpr const char* kColumns = R"(
data_config {
  label_fields: "label" sample_weight: "weight"
  input_fields { input_name: "label" }
  input_fields { input_name: "weight" input_type: FLOAT }
  input_fields { input_name: "a" }
  input_fields { input_name: "b" }
}
train_config { optimizer_config { adagrad_optimizer { learning_rate { constant_learning_rate {} } } } }
model_config {
  feature_groups { group_name: "wide" wide_deep: WIDE feature_names: ["a", "b"] }
  feature_groups { group_name: "deep" feature_names: ["a", "b"] }
}
)";

// A network on one batch, with weights that the test sets.
class Bench {
 public:
  Bench(const std::string& a, const std::string& b, const std::string& model,
        const std::vector<std::string>& records)
      : settings_(load_settings(
            Config::from_text(kColumns)
                .merge(
                    fmt::format("feature_configs {{ input_names: 'a' {} }}\n"
                                "feature_configs {{ input_names: 'b' {} }}\nmodel_config {{ {} }}",
                                a, b, model))
                .layers())),
        network_(settings_),
        variables_(network_.layout().floats()),
        gradients_(variables_.size()),
        averages_(variables_.size()),
        scores(records.size()),
        pass{records.size(), variables_.data(), gradients_.data(), averages_.data(), 7} {
    RecordBatch batch;
    for (const std::string& record : records) batch.add(record);
    ExampleDecoder(settings_, {}).decode(batch, 0, batch_);
    EXPECT_EQ(batch_.examples.size(), records.size());
    network_.embeddings().index(batch_, pass);
  }

  Signal& rows(std::size_t table, std::size_t column) {
    return network_.embeddings().lookups()[table].columns[column];
  }
  void set_rows(std::size_t table, std::size_t column, const std::vector<float>& values) {
    ASSERT_EQ(rows(table, column).value.all().size(), values.size());
    std::ranges::copy(values, rows(table, column).value[0]);
  }
  [[nodiscard]] std::vector<float> row_gradients(std::size_t table, std::size_t column) {
    const std::span all = rows(table, column).gradient.all();
    return {all.begin(), all.end()};
  }
  void set(const std::string& name, const std::vector<float>& values) {
    const auto& all = network_.layout().variables();
    const auto found = std::ranges::find(all, name, &DenseVariable::name);
    ASSERT_TRUE(found != all.end() && found->size == values.size()) << name;
    std::ranges::copy(values, &variables_[found->offset]);
  }

  double loss() {
    network_.forward(batch_, pass, scores);
    double sum = 0;
    int weighted = 0;
    for (std::size_t i = 0; i < scores.size(); ++i) {
      sum += scores[i].loss * batch_.examples[i].weight;
      weighted += batch_.examples[i].weight != 0 ? 1 : 0;
    }
    pass.loss_scale = 1.0 / weighted;
    return sum / weighted;
  }
  double backward() { return network_.backward(batch_, pass, scores); }

  // Draws all weights, and compares the gradient of each with a central difference.
  void check_gradients() {
    std::vector<std::tuple<std::string, float*, const float*>> weights;
    for (const DenseVariable& variable : network_.layout().variables()) {
      for (std::size_t i = variable.offset; i < variable.offset + variable.size; ++i) {
        variables_[i] = 0.7F;
        if (variable.kind != DenseVariable::Kind::kAverage)
          weights.emplace_back(variable.name, &variables_[i], &gradients_[i]);
      }
    }
    for (Lookup& lookup : network_.embeddings().lookups()) {
      for (Signal& column : lookup.columns) {
        for (std::size_t i = 0; i < column.value.all().size(); ++i) {
          weights.emplace_back("a row", column.value[0] + i, column.gradient[0] + i);
        }
      }
    }
    std::mt19937 random(3);
    for (const auto& [name, value, gradient] : weights)
      *value = std::uniform_real_distribution(-0.7F, 0.7F)(random);
    loss();
    backward();
    std::size_t felt = 0;
    for (const auto& [name, value, gradient] : weights) {
      constexpr float kStep = 1e-3F;
      const float original = *value;
      *value = original + kStep;
      const double above = loss();
      *value = original - kStep;
      const double slope = (above - loss()) / (2 * kStep);
      *value = original;
      ASSERT_NEAR(*gradient, slope, 3e-4 + 5e-3 * std::abs(slope)) << name;
      felt += std::abs(slope) > 1e-3 ? 1 : 0;
    }
    EXPECT_GT(felt, weights.size() / 4);
  }

 private:
  Settings settings_;
  Network network_;
  AlignedFloats variables_;
  AlignedFloats gradients_;
  AlignedFloats averages_;
  ExampleBatch batch_;

 public:
  std::vector<Score> scores;
  Pass pass;
};

const std::vector<std::string> kIds{"1,1,x,p",  "0,2,y,p", "1,0,x,q",
                                    "0,0.5,z,", "1,1,y,q", "0,1,w,r"};

TEST(Network, MatchesEasyRecsWorkedExample) {
  struct Case {
    const char* model;
    const char* closing;
    float margin;
    double loss;
    float to_wide;
    std::vector<float> to_deep;
  };
  for (const Case& test : std::vector<Case>{
           {"model_class: 'FM' fm {}",
            nullptr,
            -0.25F,
            0.825939,
            -0.552177F,
            {-0.158653F, 0.244871F}},
           {"model_class: 'DeepFM' deepfm { dnn { hidden_units: 1 use_bn: false } }",
            "deep_logits/kernel",
            0.25F,
            0.575939,
            -0.427824F,
            {-0.340259F, -0.242694F}},
           {"model_class: 'WideAndDeep' wide_and_deep { dnn { hidden_units: 1 use_bn: false } }",
            "deep_out/kernel",
            0.3F,
            0.554355,
            -0.415558F,
            {-0.202779F, -0.405557F}}}) {
    SCOPED_TRACE(test.model);
    Bench bench("embedding_dim: 2", "embedding_dim: 2",
                std::string(test.model) + " embedding_regularization: 0.1", {"1,1,x,y"});
    bench.set_rows(0, 0, {0.1F});
    bench.set_rows(1, 0, {-0.3F});
    bench.set_rows(0, 1, {0.1F, 0.2F});
    bench.set_rows(1, 1, {0.3F, -0.4F});
    if (test.closing != nullptr) {
      bench.set("deep_feature/dnn_0/kernel", {1, 2, 3, 1});
      bench.set(test.closing, {0.5F});
    }
    EXPECT_NEAR(bench.loss(), test.loss, 1e-6);
    EXPECT_NEAR(bench.scores[0].margin, test.margin, 1e-6);
    bench.backward();
    EXPECT_THAT(bench.row_gradients(0, 0), ElementsAre(FloatNear(test.to_wide, 2e-6F)));
    EXPECT_THAT(bench.row_gradients(0, 1), Pointwise(FloatNear(2e-6F), test.to_deep));
  }
}

// The closing kernel picks one component of the deep group out.
float deep_component(Bench& bench, std::size_t component, std::size_t width) {
  std::vector<float> kernel(width);
  kernel[component] = 1;
  bench.set("deep_out/kernel", kernel);
  bench.loss();
  return bench.scores[0].margin;
}

constexpr const char* kBare = "model_class: 'WideAndDeep' wide_and_deep {} loss_type: L2_LOSS";
constexpr const char* kAttention =
    "feature_type: SequenceFeature embedding_dim: 2 sequence_combiner { attention {} }";

TEST(Network, CombinersMatchEasyRec) {
  for (const auto& [combiner, tags, expected] :
       std::vector<std::tuple<std::string, std::string, std::vector<float>>>{
           {"sum", "x:3|y:4", {15, 22}},
           {"mean", "x:3|y:4", {2.142857F, 3.142857F}},
           {"sqrtn", "x:3|y:4", {3, 4.4F}},
           {"sum", "x:3|y:-1", {0, 2}},
           {"mean", "x:3|y:-1", {1, 2}},
           {"sqrtn", "x:0|y:-1", {0, 0}}}) {
    Bench bench(
        "feature_type: TagFeature kv_separator: ':' embedding_dim: 2 combiner: '" + combiner + "'",
        "embedding_dim: 1", kBare, {"1,1," + tags + ","});
    bench.set_rows(0, 1, {1, 2, 3, 4});
    EXPECT_THAT((std::vector{deep_component(bench, 0, 3), deep_component(bench, 1, 3)}),
                Pointwise(FloatNear(1e-6F), expected))
        << combiner << tags;
  }
}

TEST(Network, AttentionMatchesEasyRecAndComesLast) {
  Bench bench(kAttention, "embedding_dim: 1", kBare, {"1,1,x|y,"});
  bench.set_rows(1, 1, {1, 2, 3, 4});
  bench.set("a_embedding/attention/kernel", {0.5F, 0});
  EXPECT_NEAR(deep_component(bench, 1, 3), 2.462117, 1e-6);
  EXPECT_NEAR(deep_component(bench, 2, 3), 3.462117, 1e-6);
}

TEST(Network, AnEmptyStepTakesItsShareUnlessItIsLast) {
  Bench bench(std::string(kAttention) + " seq_multi_sep: '#'", "embedding_dim: 1", kBare,
              {"1,1,x||y|,"});
  bench.set_rows(1, 1, {1, 2, 3, 4});
  bench.set("a_embedding/attention/kernel", {0.5F, 0});
  EXPECT_NEAR(deep_component(bench, 1, 3),
              (std::exp(0.5) + 3 * std::exp(1.5)) / (std::exp(0.5) + 1 + std::exp(1.5)), 1e-6);
}

TEST(Network, ASequenceIsPenalisedOnItsStepsAndOnTheirMix) {
  Bench bench(kAttention, "embedding_dim: 1",
              std::string(kBare) + " embedding_regularization: 0.25", {"0,1,x,"});
  bench.set_rows(1, 1, {1, 2});
  bench.loss();
  bench.backward();
  EXPECT_THAT(bench.row_gradients(1, 1), ElementsAre(0.5, 1));
}

TEST(Network, TheMeanIsOverTheExamplesThatHaveAWeight) {
  Bench bench("embedding_dim: 1", "embedding_dim: 1", "model_class: 'FM' fm {}",
              {"1,2,x,", "0,0,y,", "1,1,z,"});
  bench.set_rows(0, 0, {0, 1, 2});
  EXPECT_NEAR(bench.loss(), 0.7566112, 1e-6);
  bench.backward();
  EXPECT_THAT(bench.row_gradients(0, 0),
              Pointwise(FloatNear(1e-6F), {-0.5F, 0.F, -0.1192029F / 2}));
}

TEST(NetworkGradients, OfEveryActivationWithAndWithoutBatchNorm) {
  for (const char* activation : {"linear", "tf.nn.relu", "leaky_relu", "tanh", "sigmoid", "elu",
                                 "selu", "GELU", "swish", "dice"}) {
    for (const bool batch_norm : {false, true}) {
      SCOPED_TRACE(fmt::format("{} {}", activation, batch_norm));
      Bench bench(
          "embedding_dim: 3", "embedding_dim: 2",
          fmt::format("model_class: 'WideAndDeep' wide_and_deep {{ dnn {{ hidden_units: [4, 3] "
                      "activation: '{}' use_bn: {} }} }}",
                      activation, batch_norm),
          kIds);
      bench.check_gradients();
      bench.pass.averages = nullptr;
      bench.check_gradients();
    }
  }
}

TEST(NetworkGradients, OfEveryArchitectureAndLoss) {
  const std::string dnn = "{ hidden_units: [5, 3] activation: 'tanh' dropout_ratio: [0.3, 0] }";
  const std::string own_group = "feature_groups { group_name: 'fm' feature_names: ['b', 'a'] }";
  const std::string both = fmt::format("{{ dnn {0} final_dnn {0} wide_output_dim: 3 }}", dnn);
  for (const std::string& model : std::vector<std::string>{
           "model_class: 'FM' fm {}", "model_class: 'FM' fm {} loss_type: SIGMOID_L2_LOSS",
           "model_class: 'DeepFM' loss_type: L2_LOSS deepfm { dnn " + dnn + " }",
           "model_class: 'DeepFM' deepfm " + both,
           "model_class: 'WideAndDeep' wide_and_deep " + both,
           "model_class: 'DeepFM' deepfm {} " + own_group}) {
    SCOPED_TRACE(model);
    Bench("embedding_dim: 5", "embedding_dim: 5", model, kIds).check_gradients();
  }
}

TEST(NetworkGradients, OfEveryWayToPool) {
  const std::vector<std::string> tags{"1,1,x:2|y:0.5|x:1,x", "0,1,y:-1|z:1,z", "1,1,,y",
                                      "0,2,z:-2,"};
  const std::vector<std::string> sequences{"1,1,x#y|z||x,x", "0,1,z,y", "1,1,,y",
                                           "0,1,|y|y#z#x|,z"};
  const char* model =
      "model_class: 'DeepFM' deepfm { dnn { hidden_units: 3 activation: 'tanh' use_bn: false } }";
  for (const std::string combiner : {"sum", "mean", "sqrtn"}) {
    SCOPED_TRACE(combiner);
    // Between them, these widths use every size of vector.
    const std::string wide = "embedding_dim: 29 embedding_name: 's' combiner: '" + combiner + "'";
    Bench(wide + " feature_type: TagFeature kv_separator: ':'", wide, model, tags)
        .check_gradients();
    const std::string steps =
        "embedding_dim: 3 feature_type: SequenceFeature seq_multi_sep: '#' combiner: '" + combiner +
        "'";
    Bench(steps, "embedding_dim: 3", model, sequences).check_gradients();
    Bench(steps + " sequence_combiner { attention {} }", "embedding_dim: 3", model, sequences)
        .check_gradients();
  }
  const std::string numbers = "feature_type: RawFeature raw_input_dim: 2";
  Bench(numbers, numbers + " embedding_dim: 2", model, {"1,1,1|-1,0.5|2", "0,1,0.5,-1|1"})
      .check_gradients();
}

TEST(Network, DropoutKeepsTheMeanAndOnlyTrains) {
  Bench bench("embedding_dim: 1", "embedding_dim: 1",
              "model_class: 'WideAndDeep' loss_type: L2_LOSS "
              "wide_and_deep { dnn { hidden_units: 1 use_bn: false dropout_ratio: 0.25 } }",
              std::vector<std::string>(1000, "0,1,x,"));
  bench.set("deep_feature/dnn_0/bias", {3});
  bench.set("deep_out/kernel", {1});
  bench.loss();
  EXPECT_NEAR(std::ranges::count(bench.scores, 4, &Score::margin), 750, 45);
  EXPECT_NEAR(std::ranges::count(bench.scores, 0, &Score::margin), 250, 45);
  bench.pass = {bench.pass.examples, bench.pass.variables};
  EXPECT_EQ(bench.loss(), 9);
}

TEST(Product, EveryInstructionSetAgreesWithThePlainSum) {
  constexpr std::ptrdiff_t kRows = 37;
  constexpr std::ptrdiff_t kDepth = 53;
  constexpr std::ptrdiff_t kWidth = 41;
  std::mt19937 random(1);
  std::vector<float> left(kDepth * kDepth);
  std::ranges::generate(left, [&] { return static_cast<float>(random() % 9) - 4; });
  const std::vector right(left.rbegin(), left.rend());
  std::vector kernels{multiply_portable, multiply};
#ifdef __x86_64__
  if ((hwy::SupportedTargets() & HWY_AVX2) != 0) kernels.push_back(multiply_avx2);
#endif
  for (const auto kernel : kernels) {
    for (const int transposed : {0, 1, 2}) {
      std::vector<float> out(kRows * kWidth, 1);
      kernel({{left.data(), kDepth, transposed == 1},
              {right.data(), kDepth, transposed == 2},
              out.data(),
              kRows,
              kDepth,
              kWidth,
              transposed == 0});
      for (std::ptrdiff_t i = 0; i < kRows * kWidth; ++i) {
        const auto [row, column] = std::div(i, kWidth);
        float sum = transposed == 0 ? 1 : 0;
        for (std::ptrdiff_t k = 0; k < kDepth; ++k) {
          sum += left[transposed == 1 ? k * kDepth + row : row * kDepth + k] *
                 right[transposed == 2 ? column * kDepth + k : k * kDepth + column];
        }
        ASSERT_EQ(out[i], sum);
      }
    }
  }
}

}  // namespace
}  // namespace freshet::testing
