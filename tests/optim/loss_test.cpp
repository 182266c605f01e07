#include "optim/loss.h"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

namespace freshet::testing {
namespace {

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

TEST(Loss, SinglePrecisionIsWithinAFewLastPlaces) {
  std::mt19937 random(1);
  for (int i = 0; i < 20'000; ++i) {
    const float margin = std::uniform_real_distribution<float>(-79, 79)(random) / (1 << i % 16);
    const double probability = 1 / (1 + std::exp(-double{margin}));
    const double loss = std::log1p(std::exp(-std::abs(double{margin})));
    const FloatQuad quad{1, -2, margin, 3};
    ASSERT_NEAR(sigmoid(quad)[2], probability, 4e-7 * probability) << margin;
    ASSERT_NEAR(loss_if_right(quad)[2], loss, 5e-7 * loss) << margin;
    ASSERT_FLOAT_EQ(logistic_loss(quad, quad_of(1))[2], score(LossType::kLogistic, margin, 1).loss);
  }
}

}  // namespace
}  // namespace freshet::testing
