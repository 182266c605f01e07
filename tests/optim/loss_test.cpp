#include "optim/loss.h"

#include <gtest/gtest.h>

#include <cmath>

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

}  // namespace
}  // namespace freshet::testing
