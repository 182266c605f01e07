// Whole runs of the program under SDCA.

#include <gmock/gmock.h>

#include "tests/support/clicks.h"
#include "tests/support/program.h"

namespace freshet::testing {
namespace {

TEST(SdcaProgram, ReachesLiblinearsObjective) {
  const auto data = shared_file("data/a9a.libsvm.gz");
  if (!data) return;
  const TempDir dir;
  const std::string config = dir.write("config", R"(
    data_config { format: LIBSVM }
    model_config { model_class: "Linear" linear { bias: false } }
    train_config { optimizer_config {
      sdca_optimizer { l2_reg: 1 window_examples: 100000 target_gap: 1e-7 }
    } })");
  const Exit exit = run({"train", config, "--input", *data, "--model-dir", dir / "model"});
  EXPECT_NEAR(exit.number("objective") / 10529.5626, 1, 1e-6);
  EXPECT_LE(exit.number("duality_gap"), 1e-7);
}

// The input is short and the solve long, so that kills fall in both.
TEST(SdcaProgram, KillsChangeNoBit) {
  const TempDir dir;
  const std::string config = dir.write("config", kClickConfig);
  const std::string data = dir.write("data", to_csv(make_clicks(400'000)));
  const auto training = [&](const char* model, const char* saves) {
    return std::vector<std::string>{"train",
                                    config,
                                    "--input",
                                    data,
                                    "--model-dir",
                                    dir / model,
                                    "--set",
                                    R"(train_config { optimizer_config { sdca_optimizer {
             l2_reg: 0.3 window_examples: 50000 on_expiry: FORGET target_gap: 1e-10
           } } })",
                                    "--set",
                                    saves};
  };
  ASSERT_EQ(run(training("whole", "")).status, 0);
  const auto often = training("killed", "train_config { save_checkpoints_secs: 0.05 }");
  EXPECT_GE(train_with_kills(often, dir / "killed", 12), 4);
  EXPECT_TRUE(model_bits(dir / "killed") == model_bits(dir / "whole"));
}

}  // namespace
}  // namespace freshet::testing
