#include "optim/ftrl.h"

#include <gtest/gtest.h>

#include <cmath>
#include <map>
#include <random>
#include <vector>

#include "optim/loss.h"
#include "tests/support/golden.h"

namespace freshet::testing {
namespace {

using Table = std::vector<std::vector<float>>;

void expect_close(const Table& got, const Table& expected) {
  for (std::size_t row = 0; row < got.size(); ++row) {
    for (std::size_t i = 0; i < got[row].size(); ++i) {
      EXPECT_NEAR(got[row][i], expected[row][i], 2e-6 + 5e-5 * std::abs(expected[row][i]));
    }
  }
}

TEST(Ftrl, MatchesTensorFlow) {
  const Json golden = read_golden("optimizers.json");
  int cases = 0;
  for (const Json& test : golden["cases"]) {
    if (test["optimizer"] != "ftrl") continue;
    SCOPED_TRACE(test["name"].get<std::string>());
    ++cases;
    const Json& given = test["params"];
    const FtrlParams params{given["lr"], -given["lr_power"].get<float>(), given["l1"], given["l2"],
                            given["l2_shrinkage"]};
    auto weights = test["initial"]["var"].get<Table>();
    auto accumulators = test["initial"]["accum"].get<Table>();
    auto linears = test["initial"]["linear"].get<Table>();
    for (const Json& step : test["steps"]) {
      std::map<std::size_t, std::vector<float>> sums;
      for (std::size_t i = 0; i < step["indices"].size(); ++i) {
        std::vector<float>& sum = sums[step["indices"][i]];
        sum.resize(test["dim"]);
        for (std::size_t j = 0; j < sum.size(); ++j) sum[j] += step["grad"][i][j].get<float>();
      }
      for (const auto& [row, sum] : sums) {
        ftrl_update(params, sum, weights[row], accumulators[row], linears[row]);
      }
      expect_close(weights, step["after"]["var"]);
      expect_close(accumulators, step["after"]["accum"]);
      expect_close(linears, step["after"]["linear"]);
    }
  }
  EXPECT_EQ(cases, 16);
}

TEST(Ftrl, GivesEveryCoordinateOfALongRowTheSameBits) {
  std::vector<float> weights(19, 0.25F);
  std::vector<float> accumulators(19, 0.1F);
  std::vector<float> linears(19, -1);
  ftrl_update({.l1 = 0.01F}, std::vector(19, 0.7F), weights, accumulators, linears);
  EXPECT_NE(weights[0], 0.25F);
  EXPECT_EQ(weights, std::vector(19, weights[0]));
}

TEST(Ftrl, ZeroGradientKeepsAnInitialWeight) {
  const FtrlParams params{.l1 = 0.3F, .l2 = 0.2F};
  for (const float start : {0.5F, -0.01F, 0.0F}) {
    std::vector weight{start};
    std::vector accumulator{params.initial_accumulator};
    std::vector linear{ftrl_initial_linear(params, start)};
    ftrl_update(params, std::vector{0.0F}, weight, accumulator, linear);
    EXPECT_NEAR(weight[0], start, 1e-7);
  }
}

TEST(Ftrl, StaysFiniteUnderAnyGradientAndSettings) {
  const std::vector<float> gradients{0, 1e-45F, -1e-25F, 1, 5e19F, -3e38F, INFINITY, -INFINITY};
  const std::vector<float> settings{0, 1e-12F, 0.5F, 1, 1e12F};
  std::mt19937 random(1);
  const auto any = [&](const std::vector<float>& of) { return of[random() % of.size()]; };
  for (int trial = 0; trial < 2000; ++trial) {
    const FtrlParams params{std::max(any(settings), 1e-12F), any(settings), any(settings),
                            any(settings), any(settings)};
    std::vector weight{0.0F};
    std::vector accumulator{any(settings)};
    std::vector linear{0.0F};
    for (int step = 0; step < 10; ++step) {
      ftrl_update(params, std::vector{any(gradients)}, weight, accumulator, linear);
      ASSERT_TRUE(std::isfinite(weight[0]) && std::isfinite(accumulator[0]) &&
                  std::isfinite(linear[0]));
    }
  }
}

TEST(Loss, GradientsMatchFiniteDifferences) {
  for (const LossType type : {LossType::kLogistic, LossType::kSquared, LossType::kSigmoidSquared}) {
    for (const double margin : {-3.0, -0.25, 0.5, 4.0}) {
      for (const float label : {0.0F, 0.25F, 1.0F}) {
        const double rise =
            score(type, margin + 0.01, label).loss - score(type, margin - 0.01, label).loss;
        EXPECT_NEAR(score(type, margin, label).gradient, rise / 0.02, 1e-4);
      }
    }
  }
}

TEST(Loss, LogisticLossIsExactFarOut) {
  EXPECT_NEAR(score(LossType::kLogistic, 0, 1).loss, std::log(2), 1e-7);
  EXPECT_EQ(score(LossType::kLogistic, -1e30, 1).loss, 1e30);
  EXPECT_EQ(score(LossType::kLogistic, 1e30, 1).loss, 0);
}

}  // namespace
}  // namespace freshet::testing
