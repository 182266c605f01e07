// Restarts under a changed config, and from the checkpoints of an earlier version.

#include <zstd.h>

#include "sinks/checkpoint/checkpoint.h"
#include "tests/sinks/checkpoint/every_kind.h"

namespace freshet::testing {
namespace {

namespace fs = std::filesystem;
using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;
using ::testing::ThrowsMessage;

class ChangedConfig : public KindFixture {
 protected:
  ChangedConfig() { bits_at(model_, 1500); }

  static bool is(const Kind& kind) { return GetParam().name == std::string(kind.name); }

  void change(std::string_view from, std::string_view to) {
    config_text_.replace(config_text_.find(from), from.size(), to);
  }

  // Of a copy of the model that goes on under the config as it is now.
  Metrics go_on() {
    copy_model("copy");
    const std::string own = std::exchange(model_, "copy");
    Job job = start();
    push_until(job, 2000);
    job.stop();
    model_ = own;
    return job.metrics();
  }

  void expect_refusal(const std::string& pattern) {
    const std::string before = bits();
    EXPECT_THAT([&] { start(); }, ThrowsMessage<ConfigError>(
                                      AllOf(ContainsRegex(pattern), HasSubstr("new model_dir"))));
    EXPECT_TRUE(bits() == before);
    config_text_ = GetParam().config();
  }
};

TEST_P(ChangedConfig, AppliesANewRate) {
  const Metrics unchanged = go_on();
  if (is(kLanes)) {
    config_text_ = kFtrl.config();
    change("l1_reg: 0.0625", "");
    change("0.125", "0.2");
  } else {
    change("0.125", "0.5");
  }
  EXPECT_NE(go_on().loss, unchanged.loss);
  EXPECT_THAT(log_, ContainsRegex(is(kLanes) ? "rate 0.2 is pinned"
                                             : "optimizer changes from .*0.125.* to .*0.5"));
}

TEST_P(ChangedConfig, AppliesANewFilterAndLifetime) {
  const Metrics unchanged = go_on();
  change("filter_freq: 2", "filter_freq: 9");
  const Metrics filtered = go_on();
  EXPECT_GT(filtered.waiting_keys, unchanged.waiting_keys);
  change("steps_to_live: 20", "steps_to_live: 3");
  EXPECT_GT(go_on().evicted_keys, filtered.evicted_keys);
  EXPECT_THAT(log_, AllOf(HasSubstr("filter_freq of feature \"user\" changes from 2 to 9"),
                          HasSubstr("steps_to_live of feature \"user\" changes from 20 to 3")));
}

TEST_P(ChangedConfig, AppliesANewFeature) {
  const Metrics unchanged = go_on();
  change("features {",
         "features { feature_name: 'again' input_names: 'user' embedding_dim: 4 } features {");
  if (is(kNetwork)) change("WIDE feature_names: [", "WIDE feature_names: ['again', ");
  EXPECT_GT(go_on().keys, unchanged.keys);
  EXPECT_THAT(log_, HasSubstr("feature \"again\" is new"));
}

TEST_P(ChangedConfig, LogsAnyOtherChange) {
  change("batch_size: 48", "batch_size: 48 max_rejected_share: 0.9");
  go_on();
  EXPECT_THAT(log_, HasSubstr("the config differs"));
  change("features { input_names: \"user\"", "features { feature_name: 'user' input_names: 'tags'");
  go_on();
  EXPECT_THAT(log_, HasSubstr("input of feature \"user\" changes from \"user\" to \"tags\""));
}

TEST_P(ChangedConfig, RefusesWhatWouldMisreadOrDropATable) {
  change("embedding_dim: 4", "embedding_dim: 4 vocab_list: 'u1'");
  expect_refusal("\"user\" was .*exact hashes.* and is now .*vocabulary");

  change("features { input_names: \"tags\" feature_type: TagFeature embedding_dim: 4 }", "");
  if (is(kNetwork)) change(", \"tags\"]", "]");
  expect_refusal("\"tags\" was .* and is now gone");

  if (is(kNetwork)) {
    change("embedding_dim: 4", "embedding_dim: 8");
    expect_refusal("deep 4.* and is now .*deep 8");
    change("adam", "adagrad");
    expect_refusal("was adam.* and is now adagrad");
  } else {
    config_text_ = (is(kSdca) ? kFtrl : kSdca).config();
    expect_refusal(is(kSdca) ? "was SDCA.* and is now FTRL" : "was FTRL.* and is now SDCA");
  }
}

INSTANTIATE_TEST_SUITE_P(, ChangedConfig, ::testing::ValuesIn(kKinds),
                         ::testing::PrintToStringParamName());

// See stored/README.md.
class StoredCheckpoint : public KindFixture {
 protected:
  StoredCheckpoint() {
    fs::create_directory(dir_ / model_);
    for (const auto& entry : fs::directory_iterator(stored_)) {
      if (entry.path().extension() != ".zst") continue;
      const std::string packed = read_file(entry.path());
      std::string bytes(ZSTD_getFrameContentSize(packed.data(), packed.size()), '\0');
      EXPECT_EQ(ZSTD_decompress(bytes.data(), bytes.size(), packed.data(), packed.size()),
                bytes.size());
      dir_.write("model/" + entry.path().stem().string(), bytes);
    }
  }

  [[nodiscard]] std::vector<float> predictions() const {
    Predictor predictor = Predictor::open(dir_ / model_);
    std::vector<float> values;
    for (const std::string& record : read_lines(stored_ / "../records.csv")) {
      values.push_back(predictor.predict(record));
    }
    return values;
  }

  fs::path stored_ =
      fs::path(FRESHET_SOURCE_DIR) / "tests/sinks/checkpoint/stored" / GetParam().name;
};

TEST_P(StoredCheckpoint, PredictsAsItDidAndTrainsOn) {
  std::vector<float> expected;
  for (const std::string& line : read_lines(stored_ / "predictions"))
    expected.push_back(std::stof(line));
  ASSERT_EQ(expected.size(), 5);
  EXPECT_THAT(predictions(), Pointwise(FloatNear(1e-5), expected));

  Job job =
      Job::open(Checkpoint::require_latest(dir_ / model_).config().set_model_dir(dir_ / model_));
  pushed_ = 200;
  EXPECT_EQ(job.durable_position(), pushed_);
  job.start();
  push_until(job, 400);
  job.stop();
  EXPECT_EQ(job.metrics().examples, 400);
  EXPECT_TRUE(std::isfinite(job.metrics().loss));
  EXPECT_THAT(predictions(), ::testing::Not(Pointwise(FloatNear(1e-5), expected)));
}

INSTANTIATE_TEST_SUITE_P(, StoredCheckpoint, ::testing::ValuesIn(kKinds),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace freshet::testing
