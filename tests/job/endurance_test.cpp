// What months of a stream bring, for every model and optimizer.

#include <fmt/format.h>

#include "sinks/checkpoint/checkpoint.h"
#include "tests/job/job_fixture.h"
#include "tests/support/config_parts.h"

namespace freshet::testing {
namespace {

std::string network(std::string_view name, std::string_view block) {
  return fmt::format(R"(
    feature_config {{
      features {{ feature_name: "u" input_names: "user" embedding_dim: 4 }}
      features {{ feature_name: "p" input_names: "price" feature_type: RawFeature embedding_dim: 4 }}
    }}
    model_config {{
      model_class: "{}" {}
      feature_groups {{ group_name: "wide" wide_deep: WIDE feature_names: ["u", "tags", "p"] }}
      feature_groups {{ group_name: "deep" feature_names: ["u", "p"] }}
    }}
)",
                     name, block);
}

class Endurance : public JobFixture {
 protected:
  Endurance() { config_text_.erase(config_text_.find("train_config")); }

  [[nodiscard]] bool all_finite() const {
    const BundleReader bundle(Checkpoint::require_latest(dir_ / model_).prefix());
    const auto finite = [](const auto& values) {
      return std::ranges::all_of(values, [](auto value) { return std::isfinite(value); });
    };
    return std::ranges::all_of(bundle.entries(), [&](const auto& entry) {
      return entry.second.type == DataType::kDouble  ? finite(bundle.read<double>(entry.first))
             : entry.second.type == DataType::kFloat ? finite(bundle.read<float>(entry.first))
                                                     : true;
    });
  }
};

TEST_F(Endurance, HostileValuesLeaveLaterRowsAsTheyWere) {
  const std::vector<Click> clicks = make_clicks(3000);
  std::string hostile;
  for (const char* price : {"5e19", "1e38", "-1e38", "1e-45", "nan", "inf"}) {
    hostile += fmt::format("1,{},u1,t1,{},1\n", clicks[1000].time, price);
  }
  hostile += fmt::format("1,{},u1,t1,1,1e30\n", clicks[1000].time);
  const std::string dnn = "{ dnn { hidden_units: [8, 4] } }";
  for (const std::string& model : std::vector<std::string>{
           "", optimizer("ftrl", 0.1), "train_config { optimizer_config { sdca_optimizer {} } }",
           optimizer("adagrad", 0.1), network("FM", "fm {}") + optimizer("ftrl", 0.1),
           network("FM", "fm {}") + optimizer("rms_prop", 0.01),
           network("WideAndDeep", "wide_and_deep " + dnn) + optimizer("momentum", 0.01),
           network("DeepFM", "deepfm " + dnn) + optimizer("adamw", 0.01)}) {
    SCOPED_TRACE(model);
    const auto later_loss = [&](const std::string& among, std::uint64_t rejected) {
      model_ = std::to_string(++others_);
      EXPECT_EQ(train(to_csv(clicks, 0, 1000) + among + to_csv(clicks, 1000), model).rejected,
                rejected);
      const std::span later = std::span(sink_->predictions).last(2000);
      double loss = 0;
      for (std::size_t i = 0; i < later.size(); ++i)
        loss -= std::log(std::abs(1 - clicks[1000 + i].label - later[i]));
      return loss / static_cast<double>(later.size());
    };
    const double clean = later_loss("", 0);
    EXPECT_NEAR(later_loss(hostile, 6), clean, 0.01);
    EXPECT_TRUE(all_finite());
  }
}

// The bias starts as a billion examples with one click in a thousand would leave it. A non-click
// then moves it by less than a float's last place. The expected change is plain Adagrad's.
TEST_F(Endurance, AKeyStillLearnsAfterABillionUpdates) {
  constexpr float kWeight = -6.9F;
  constexpr float kRoot = 1000;
  constexpr float kRate = 0.05F;
  constexpr int kExamples = 200'000;
  const auto one = [](float value) { return std::vector{value}; };
  const std::vector<std::pair<std::string, Tensors>> models{
      {optimizer("ftrl", kRate),
       {{"linear_bias", one(kWeight)},
        {"linear_bias/Ftrl", one(kRoot * kRoot)},
        {"linear_bias/Ftrl_1", one(-kWeight * kRoot / kRate)}}},
      {optimizer("adagrad", kRate),
       {{"linear_bias", one(kWeight)}, {"linear_bias/Adagrad", one(kRoot * kRoot)}}},
      {"",
       {{"linear_bias", std::vector(4, kWeight)},
        {"linear_bias/Ftrl", std::vector(4, kRoot * kRoot)}}}};
  for (const auto& [text, aged] : models) {
    const Settings settings = settings_of(
        "data_config { label_fields: 'y' input_fields { input_name: 'y' } input_fields { "
        "input_name: 'x' } }\n"
        "feature_configs { input_names: 'x' }\n" +
        text);
    const auto model = make_model(settings);
    Tensors tensors = aged;
    tensors.merge(model->save());
    model->restore(tensors);
    ExampleBatch batch;
    batch.examples.resize(1);
    const std::uint64_t step = 0;
    Score score{};
    for (int i = 0; i < kExamples; ++i) model->learn(batch, {&step, 1}, {&score, 1});
    const double expected = -kExamples * kRate * std::exp(kWeight) / kRoot;
    EXPECT_NEAR(tensor_of<float>(model->save(), "linear_bias").front() - kWeight, expected,
                -0.05 * expected)
        << text;
  }
}

}  // namespace
}  // namespace freshet::testing
