// EasyRec's own sample configs, on rows that are made to fit them.

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

#include "engine/config/load_settings.h"
#include "tests/support/program.h"

namespace freshet::testing {
namespace {

// A cell that the feature can read, made from a small number.
std::string cell_for(const FeatureSettings& feature, FieldId field, std::uint64_t number) {
  const std::string pair_separator = feature.kv_separator.value_or("");
  if (feature.type == FeatureType::kLookup && field == feature.inputs.back()) {
    return fmt::format("0{0}a{1}{2}1{0}b{1}", pair_separator, number, feature.separator);
  }
  if (feature.type == FeatureType::kLookup) return std::to_string(number % 2);
  if (feature.type == FeatureType::kTag || feature.type == FeatureType::kIdSequence) {
    const std::string weight = pair_separator.empty() ? "" : pair_separator + "0.5";
    return fmt::format("{}{}{}{}{}", number, weight, feature.separator, number + 20, weight);
  }
  return std::to_string(number);
}

// Every feature's number is odd in three of four positives, and even in three of four negatives.
std::string rows_for(const Settings& settings, std::size_t count) {
  const DataSettings& data = settings.data;
  std::vector<const FeatureSettings*> readers(data.fields.size());
  for (const FeatureSettings& feature : settings.features) {
    for (const FieldId input : feature.inputs) readers[input] = &feature;
  }
  std::mt19937_64 random(1);
  std::string text;
  for (std::size_t row = 0; row < count; ++row) {
    const std::uint64_t label = random() % 2;
    for (FieldId field = 0; field < data.fields.size(); ++field) {
      const std::uint64_t parity = random() % 4 == 0 ? 1 - label : label;
      const std::uint64_t number = random() % 10 * 2 + parity;
      text += readers[field] != nullptr ? cell_for(*readers[field], field, number)
                                        : std::to_string(field == data.label ? label : 1);
      text += field + 1 < data.fields.size() ? data.separator : '\n';
    }
  }
  return text;
}

class EasyRecConfig : public ::testing::TestWithParam<const char*> {};

TEST_P(EasyRecConfig, ChecksAndTrainsUnchanged) {
  const auto config = shared_file(fmt::format("easyrec-configs/{}.config", GetParam()));
  if (!config) return;
  const Exit checked = run({"check", *config});
  ASSERT_EQ(checked.status, 0) << checked.err;

  // Stdin is read once, however many steps and epochs the config asks for.
  const Settings settings = load_settings(Config::from_file(*config).layers());
  const std::size_t count = 3 * settings.data.batch_size + 100;
  const std::string rows = rows_for(settings, count);
  const TempDir dir;
  const Exit trained = run({"train", *config, "--input", "-", "--model-dir", dir / "model"}, rows);
  ASSERT_EQ(trained.status, 0) << trained.err;
  EXPECT_EQ(trained.number("examples"), count);
  EXPECT_EQ(trained.number("rejected"), 0);
  EXPECT_GE(trained.number("keys"), 20);
  EXPECT_GT(trained.number("loss"), 0);

  const Exit evaluated = run({"eval", dir / "model", "--input", "-"}, rows);
  ASSERT_EQ(evaluated.status, 0) << evaluated.err;
  ASSERT_EQ(settings.eval.metrics.size(), 1);
  EXPECT_GT(evaluated.number(settings.eval.metrics.front().name), 0);
}

INSTANTIATE_TEST_SUITE_P(Samples, EasyRecConfig,
                         ::testing::Values("deepfm_combo_avazu_kafka",
                                           "deepfm_combo_on_avazu_embed_adagrad",
                                           "deepfm_combo_on_avazu_reg",
                                           "deepfm_combo_v3_on_avazu_ctr", "deepfm_lookup",
                                           "deepfm_on_criteo", "deepfm_vocab_list_on_avazu_ctr",
                                           "deepfm_with_sample_weight", "deppfm_seq_attn_on_taobao",
                                           "fm_on_taobao", "kv_tag", "wide_and_deep_two_opti"),
                         [](const auto& sample) { return sample.param; });

}  // namespace
}  // namespace freshet::testing
