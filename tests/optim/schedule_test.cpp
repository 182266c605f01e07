#include "optim/schedule.h"

#include <gtest/gtest.h>

#include <map>

namespace freshet::testing {
namespace {

void expect_rates(const Schedule& schedule, const std::map<std::uint64_t, double>& rates) {
  for (const auto& [batches, rate] : rates) {
    EXPECT_NEAR(learning_rate(schedule, batches), rate, 1e-7) << "after " << batches;
  }
}

TEST(Schedule, Constant) { expect_rates(ConstantRate{0.3}, {{0, 0.3}, {1ULL << 40, 0.3}}); }

TEST(Schedule, ExponentialBurnsInThenDecaysToItsFloor) {
  expect_rates(ExponentialDecay{0.1, 100, 0.5, true, 0.02, 10, 0.015},
               {{0, 0.02}, {5, 0.06}, {10, 0.1}, {109, 0.1}, {110, 0.05}, {1000, 0.015}});
  expect_rates(ExponentialDecay{0.1, 100, 0.25, false, 0, 10, 0},
               {{0, 0.1}, {9, 0.1}, {60, 0.05}, {210, 0.00625}});
}

TEST(Schedule, ManualTakesTheLastEntryReached) {
  expect_rates(ManualSteps{0.1, false, {{10, 0.5}, {20, 0.01}}},
               {{0, 0.1}, {9, 0.1}, {10, 0.5}, {19, 0.5}, {20, 0.01}, {99, 0.01}});
  expect_rates(ManualSteps{0.1, true, {{10, 0.5}, {20, 0.01}}},
               {{0, 0.1}, {5, 0.3}, {10, 0.5}, {15, 0.5}});
}

TEST(Schedule, CosineWarmsUpHoldsAndEndsAtZero) {
  expect_rates(CosineDecay{0.4, 90, 0.2, 10, 20},
               {{0, 0.2}, {5, 0.3}, {10, 0.4}, {30, 0.4}, {50, 0.3}, {60, 0.2}, {90, 0}, {120, 0}});
  expect_rates(CosineDecay{0.4, 10, 0.2, 10, 0}, {{10, 0.4}, {11, 0}});
}

TEST(Schedule, PolynomialStaysAtItsEnd) {
  expect_rates(PolynomialDecay{0.5, 100, 2, 0.1}, {{0, 0.5}, {50, 0.2}, {100, 0.1}, {300, 0.1}});
}

TEST(Schedule, TransformerRisesThenFallsWithTheRoot) {
  expect_rates(TransformerRate{2, 16, 100, 1},
               {{0, 0.0005}, {49, 0.025}, {99, 0.05}, {399, 0.025}});
  expect_rates(TransformerRate{2, 16, 25, 4}, {{6, 0.0125}, {156, 0.02}});
}

}  // namespace
}  // namespace freshet::testing
