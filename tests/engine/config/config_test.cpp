#include <gmock/gmock.h>

#include "engine/config/load_settings.h"
#include "engine/support/descriptor.h"
#include "tests/support/decoding.h"
#include "tests/support/files.h"

namespace freshet::testing {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

// Six lines, so that what a test adds begins on line 7.
const std::string kBase = R"(data_config {
  label_fields: "y" auto_expand_input_fields: true
  input_fields { input_name: "y" } input_fields { input_name: "f[1-3]" }
  input_fields { input_name: "x" input_type: FLOAT }
}
feature_config { features { input_names: "f1" } }
)";

std::string fault(const std::string& more) {
  return error_of([&] { settings_of(kBase + more); });
}

std::string feature_fault(const std::string& feature) {
  return fault("feature_config { features { " + feature + " } }");
}

std::string ftrl(const std::string& fields) {
  return "train_config { optimizer_config { ftrl_optimizer { " + fields + " } } }";
}

TEST(Config, NamesTheLineAndFieldOfAFault) {
  EXPECT_THAT(fault("\ntrain_config { num_stepz: 3 }"),
              AllOf(HasSubstr("config:8:"), HasSubstr("num_stepz")));
  EXPECT_THAT(fault("stream_config {\n step_secs: -1 }"),
              HasSubstr("config:8: stream_config.step_secs: must be"));
  EXPECT_THAT(fault("stream_config {\n\n time_field: 'when' }"),
              HasSubstr("config:9: stream_config.time_field: \"when\" is not in"));
  EXPECT_THAT(fault("train_config {\n num_steps: }"), HasSubstr("config:8:"));
}

TEST(Config, FindsTheLineWithinAListAndAMessageGivenTwice) {
  EXPECT_THAT(fault("feature_config {\n features { input_names: 'f2' }\n features {\n"
                    " input_names: 'nope' } }"),
              HasSubstr("config:10: feature_config.features.input_names: \"nope\""));
  EXPECT_THAT(fault("data_config {\n separator: ',,' }"),
              HasSubstr("config:8: data_config.separator"));
}

TEST(Config, RefusesWhatItDoesNotImplement) {
  EXPECT_THAT(fault("train_config { gradient_clipping_by_norm: 1 }"),
              HasSubstr("config:7: train_config.gradient_clipping_by_norm: is not supported"));
  EXPECT_EQ(fault("train_config { gradient_clipping_by_norm: 0 }"), "no error");
}

TEST(Config, GivesOneNoticeForFieldsWithNoEffect) {
  EXPECT_THAT(settings_of(kBase + "data_config { shuffle: true } export_config {}").notices,
              ElementsAre("these fields have no effect: shuffle, export_config"));
}

TEST(Config, RefusesEasyRecTraps) {
  EXPECT_THAT(fault("data_config { input_fields { input_name: 'g[3-1]' } }"),
              HasSubstr("backwards"));
  EXPECT_THAT(fault("data_config { input_fields { input_name: 'g[1-3]_x' } }"),
              HasSubstr("after its bracket"));
  EXPECT_THAT(fault("feature_configs { input_names: 'f2' }"), HasSubstr("use one list"));
  EXPECT_THAT(feature_fault("input_names: 'f1'"), HasSubstr("already named \"f1\""));
  EXPECT_THAT(fault("train_config { save_checkpoints_steps: 1 save_checkpoints_secs: 1 }"),
              HasSubstr("together"));
  EXPECT_THAT(fault("data_config { sample_weight: 'x' }"
                    "model_config { loss_type: BINARY_CROSS_ENTROPY_LOSS }"),
              HasSubstr("ignores sample_weight"));
}

TEST(Config, RefusesFeaturesThatMakeNoSense) {
  EXPECT_THAT(feature_fault("input_names: 'y'"), HasSubstr("is the label"));
  EXPECT_THAT(feature_fault("input_names: 'x'"), HasSubstr("a real column is no id"));
  EXPECT_THAT(feature_fault("input_names: 'x' hash_bucket_size: 9"), HasSubstr("precision"));
  EXPECT_THAT(feature_fault("input_names: 'f2' vocab_list: ['a', 'a']"),
              HasSubstr("repeats \"a\""));
  EXPECT_THAT(feature_fault("input_names: 'f2' vocab_list: 'a' num_buckets: 2"),
              HasSubstr("num_buckets"));
  const std::string raw = "feature_type: RawFeature input_names: 'x' ";
  EXPECT_THAT(feature_fault(raw + "boundaries: [1, 1]"), HasSubstr("repeat"));
  EXPECT_THAT(feature_fault(raw + "num_buckets: 4"), HasSubstr("needs min_val"));
  EXPECT_THAT(feature_fault(raw + "normalizer_fn: 'lambda x: x'"), HasSubstr("never run as code"));
  EXPECT_THAT(feature_fault("feature_type: TagFeature input_names: ['f2', 'f3'] kv_separator: ':'"),
              HasSubstr("weights column"));
  EXPECT_THAT(feature_fault("feature_type: ComboFeature input_names: ['f2', 'f3']"),
              HasSubstr("feature_name: is missing"));
  EXPECT_THAT(feature_fault("feature_type: ComboFeature feature_name: 'c' input_names: ['f2', 'x']"
                            "precision: 1 combo_join_sep: '_' combo_input_seps: ['|', '']"),
              HasSubstr("a real column cannot be joined"));
}

TEST(Config, ExpandsRangesAndSharedNames) {
  const Settings settings = settings_of(
      kBase +
      "data_config { input_fields { input_name: 'c[01-02]' } "
      "input_fields { input_name: 'g2_[1-3]' } }"
      "feature_config { features { input_names: 'f2' shared_names: ['c[1-2]', 'g2_[1-3]'] } }");
  std::vector<std::string> names;
  for (const FeatureSettings& feature : settings.features) names.push_back(feature.name);
  EXPECT_THAT(names, ElementsAre("f1", "f2", "c1", "c2", "g2_[1-3]"));
  EXPECT_EQ(settings.tables.size(), 5);
}

TEST(Config, UsesOnlyTheFeaturesOfItsGroups) {
  const std::string more =
      "feature_config { features { input_names: 'f2' shared_names: 'f3' }"
      "  features { input_names: 'x' feature_type: PassThroughFeature } }";
  EXPECT_EQ(settings_of(kBase + more).features.size(), 3);
  const auto group = [](const std::string& names) {
    return "model_config { feature_groups { feature_names: " + names + " } }";
  };
  const Settings settings = settings_of(kBase + more + group("'f[2-3]'"));
  EXPECT_EQ(settings.features.size(), 2);
  EXPECT_FALSE(settings.data.fields[1].feeds_feature);
  EXPECT_THAT(fault(more + group("'x'")), HasSubstr("PassThroughFeature"));
  EXPECT_THAT(fault(more + group("['f1', 'f1']")), HasSubstr("twice"));
  EXPECT_THAT(fault(more + group("'f9'")), HasSubstr("is not a feature"));
}

TEST(Config, NamesTablesAsEasyRecDoes) {
  const Settings settings = settings_of(kBase + R"(feature_config {
    features { input_names: "f2" shared_names: "f3" embedding_name: "s" }
    features { input_names: "x" feature_type: RawFeature }
    features { input_names: "x" feature_name: "b" feature_type: RawFeature boundaries: 1 }
    features { input_names: "f1" feature_name: "t" feature_type: TagFeature kv_separator: ":" } })");
  std::vector<std::string> names;
  for (const TableSettings& table : settings.tables) names.push_back(table.name);
  EXPECT_THAT(names,
              ElementsAre("input_layer/f1_embedding/embedding_weights",
                          "input_layer/s_wide/embedding_weights",
                          "input_layer/x_weighted_by_x_raw_proj_val_embedding/embedding_weights",
                          "input_layer/b_bucketized_embedding/embedding_weights",
                          "input_layer/t_weighted_by_t_w_embedding/embedding_weights"));
}

TEST(Config, SharesATableOnlyBetweenLikeKeys) {
  EXPECT_THAT(fault("feature_config { features { input_names: 'f2' embedding_name: 's' }"
                    "features { input_names: 'f3' embedding_name: 's' hash_bucket_size: 9 } }"),
              HasSubstr("cannot share a table"));
}

TEST(Config, AFeaturesEvParamsReplaceTheModels) {
  const Settings settings = settings_of(
      kBase +
      "feature_config { features { input_names: 'f2' ev_params { steps_to_live: 40 } } }"
      "model_config { ev_params { filter_freq: 3 steps_to_live: 100 } }"
      "stream_config { step_secs: 60 }");
  EXPECT_EQ(settings.tables[0].filter_freq, 3);
  EXPECT_EQ(settings.tables[1].filter_freq, 0);
  EXPECT_EQ(settings.stream.max_gap_ms, 10 * 60'000);
}

TEST(Config, MergesAnOverrideIntoTheOptimizer) {
  Config config = Config::from_text(
      kBase + "model_config { model_class: 'Linear' }" +
      ftrl("learning_rate { constant_learning_rate { learning_rate: 0.5 } } beta: 1"));
  config.merge(ftrl("l2_reg: 2"), "--set");
  EXPECT_EQ(load_settings(config.layers()).model.ftrl.l2, 2 + 1 / (2 * 0.5));
  config.merge(ftrl("l1_reg: -1"), "--set");
  EXPECT_THAT(error_of([&] { load_settings(config.layers()); }), HasSubstr("--set:1: "));
}

TEST(Config, KeepsSecretsOutOfMessagesAndCheckpoints) {
  const std::string kafka = "kafka_train_input { server: 's' topic: 't' ";
  EXPECT_THAT(settings_of(kBase + kafka + "config_global: 'sasl.password=hunter2' }").stored_text,
              Not(HasSubstr("hunter2")));
  for (const char* faulty : {"config_global: 'hunter2' }", ", 'sasl.password=hunter2' }"}) {
    EXPECT_THAT(fault(kafka + faulty), AllOf(HasSubstr("config:7"), Not(HasSubstr("hunter2"))));
  }
}

TEST(Config, ReadsWhereKafkaStarts) {
  const std::string kafka = kBase + "kafka_train_input { server: 's' topic: 't' ";
  EXPECT_THAT(settings_of(kafka + R"(offset_info: '{"0": 5, "2": 10}' })").kafka->start_offsets,
              ElementsAre(std::pair(0, 5), std::pair(2, 10)));
  EXPECT_EQ(settings_of(kafka + "offset_time: '1600000000' }").kafka->start_time_ms,
            1'600'000'000'000);
  EXPECT_THAT(error_of([&] { settings_of(kafka + "offset_time: 'monday' }"); }),
              HasSubstr("YYYYMMDD"));
}

TEST(Config, TakesFilesWhoseLinesEndInCarriageReturns) {
  const TempDir dir;
  const std::string words = dir.write("words", "x\ry\r");
  std::string text = "# A comment.\n" + kBase + "model_config { model_class: 'Linear' }\n" +
                     "feature_config { features { input_names: 'f2' vocab_file: '" + words +
                     "' } }";
  std::ranges::replace(text, '\n', '\r');
  const Settings settings = load_settings(Config::from_file(dir.write("config", text)).layers());
  EXPECT_THAT(decode(settings, "1,,y,,").keys, ElementsAre(1));
}

TEST(Config, StoresAVocabularyFileInline) {
  const TempDir dir;
  const std::string path = dir.write("words", "\xEF\xBB\xBFx\r\ny\tz\r\n");
  const std::string stored =
      settings_of(kBase + "feature_config { features { input_names: 'f2' vocab_file: '" + path +
                  "' } }")
          .stored_text;
  std::filesystem::remove(path);
  EXPECT_THAT(decode(settings_of(stored), "1,,y\tz,,").keys, ElementsAre(1));
  EXPECT_THAT(feature_fault("input_names: 'f2' vocab_file: '" + dir.write("gap", "x\n\ny") + "'"),
              HasSubstr("gap:2 is blank"));
}

TEST(Config, ReadsAVocabularyFileOnce) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  const Descriptor reader(ends[0]);
  ASSERT_EQ(write(Descriptor(ends[1]).get(), "x\ny\n", 4), 4);
  const Settings settings =
      settings_of(kBase + "feature_config { features { input_names: 'f2' vocab_file: '/dev/fd/" +
                  std::to_string(reader.get()) + "' } }");
  EXPECT_THAT(settings.stored_text, HasSubstr(R"(vocab_list: "y")"));
}

TEST(Config, QuotesAnyPath) {
  const std::string path = "a \"b\"\\c\n\t\x01é";
  Config config = Config::from_text(kBase + "model_config { model_class: 'Linear' }");
  EXPECT_EQ(load_settings(config.set_model_dir(path).layers()).model_dir, path);
}

}  // namespace
}  // namespace freshet::testing
