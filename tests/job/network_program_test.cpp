// Whole runs of the program on the example factorisation machine.

#include <gmock/gmock.h>

#include "tests/support/clicks.h"
#include "tests/support/program.h"

namespace freshet::testing {
namespace {

constexpr const char* kExample = FRESHET_SOURCE_DIR "/examples/movielens_fm.config";

TEST(NetworkProgram, TheExampleBeatsTheBestLinearModelAndKillsChangeNoBit) {
  const auto data = shared_file("data/movielens_small.csv.gz");
  if (!data) return;
  const TempDir dir;
  const auto training = [&](const char* model, const char* more) {
    return std::vector<std::string>{"train",       kExample,    "--input", *data,
                                    "--model-dir", dir / model, "--set",   more};
  };
  EXPECT_LT(run(training("whole", "")).number("loss"), 0.5593);
  const auto often = training("killed", "train_config { save_checkpoints_steps: 3000 }");
  EXPECT_GE(train_with_kills(often, dir / "killed", 6), 3);
  EXPECT_TRUE(model_bits(dir / "killed") == model_bits(dir / "whole"));
}

TEST(NetworkProgram, KillsLoseNoPartOfABatch) {
  const TempDir dir;
  const std::string config = dir.write("config", kClickConfig);
  const std::string data = dir.write("data", to_csv(make_clicks(400'000)));
  const auto training = [&](const char* model, const char* saves) {
    return std::vector<std::string>{"train",     config,  "--input", data,    "--model-dir",
                                    dir / model, "--set", R"(
      data_config { batch_size: 777 }
      feature_config { features { feature_name: "u" input_names: "user" embedding_dim: 8 } }
      model_config {
        model_class: "WideAndDeep"
        wide_and_deep { dnn { hidden_units: [32, 16] dropout_ratio: [0.2, 0.1] } }
        feature_groups { group_name: "wide" wide_deep: WIDE feature_names: ["tags", "u"] }
        feature_groups { group_name: "deep" feature_names: ["u", "price"] }
      })",       "--set", saves};
  };
  ASSERT_EQ(run(training("whole", "")).number("examples"), 400'000);
  EXPECT_GE(train_with_kills(training("killed", "train_config { save_checkpoints_steps: 20 }"),
                             dir / "killed", 8),
            4);
  EXPECT_TRUE(model_bits(dir / "killed") == model_bits(dir / "whole"));
}

}  // namespace
}  // namespace freshet::testing
