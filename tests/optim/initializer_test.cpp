#include "optim/initializer.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <vector>

namespace freshet::testing {
namespace {

using Kind = Initializer::Kind;
using Floats = std::vector<float>;

Floats row(const Initializer& initializer, std::uint64_t seed, std::uint64_t key,
           std::size_t width) {
  Floats values(width, NAN);
  initial_values(initializer, seed, key, values);
  return values;
}

// A million draws, in rows of consecutive keys, less their mean and over their deviation.
Floats standardised_draws(Kind kind) {
  Floats all;
  for (std::uint64_t key = 0; key < 60'000; ++key) {
    for (const float value : row({kind, 3, 0.5F}, 7, key, 17)) all.push_back((value - 3) * 2);
  }
  return all;
}

template <class Term>
double mean(const Floats& draws, Term term) {
  double sum = 0;
  for (const double draw : draws) sum += term(draw);
  return sum / static_cast<double>(draws.size());
}

double moment(const Floats& draws, int power) {
  return mean(draws, [&](double draw) { return std::pow(draw, power); });
}

// The tolerances are about four standard errors.
TEST(Initializer, NormalHasItsMomentsAndTails) {
  const Floats draws = standardised_draws(Kind::kNormal);
  EXPECT_NEAR(moment(draws, 1), 0, 0.004);
  EXPECT_NEAR(moment(draws, 2), 1, 0.006);
  EXPECT_NEAR(moment(draws, 3), 0, 0.016);
  EXPECT_NEAR(moment(draws, 4), 3, 0.04);
  EXPECT_NEAR(mean(draws, [](double draw) { return std::abs(draw) > 3.5; }), 4.65e-4, 9e-5);
}

TEST(Initializer, TruncatedNormalEndsAtTwoDeviations) {
  const Floats draws = standardised_draws(Kind::kTruncatedNormal);
  EXPECT_NEAR(moment(draws, 1), 0, 0.004);
  EXPECT_NEAR(std::sqrt(moment(draws, 2)), 0.879626, 0.002);
  EXPECT_NEAR(moment(draws, 4), 1.41619, 0.011);
  const auto [least, most] = std::ranges::minmax(draws);
  EXPECT_TRUE(least >= -2 && least < -1.999) << least;
  EXPECT_TRUE(most <= 2 && most > 1.999) << most;
}

TEST(Initializer, NeighbouringComponentsAndKeysAreUncorrelated) {
  const Floats draws = standardised_draws(Kind::kNormal);
  for (const std::size_t lag : {1, 2, 15, 16, 17, 18, 19}) {
    double sum = 0;
    for (std::size_t i = lag; i < draws.size(); ++i) sum += draws[i] * draws[i - lag];
    EXPECT_NEAR(sum / static_cast<double>(draws.size()), 0, 0.004) << lag;
  }
}

TEST(Initializer, DependsOnSeedAndKeyAlone) {
  const Floats first = row({}, 1, 2, 5);
  EXPECT_NE(row({}, 2, 2, 5), first);
  EXPECT_NE(row({}, 1, 3, 5), first);
  EXPECT_NE(row({}, 2, 1, 5), first);
  EXPECT_EQ(row({}, 1, 2, 5), first);
}

TEST(Initializer, ConstantsFillRowByRowAndRepeatTheLast) {
  const Initializer constant{.kind = Kind::kConstant, .constants = {5, 6, 7, 8}};
  EXPECT_EQ(row(constant, 0, 0, 3), (Floats{5, 6, 7}));
  EXPECT_EQ(row(constant, 0, 1, 2), (Floats{7, 8}));
  EXPECT_EQ(row(constant, 0, 0, 5), (Floats{5, 6, 7, 8, 8}));
  EXPECT_EQ(row(constant, 0, 3, 2), (Floats{8, 8}));
  EXPECT_EQ(row(constant, 0, std::uint64_t{1} << 63, 2), (Floats{8, 8}));
  EXPECT_EQ(row({.kind = Kind::kConstant}, 0, 0, 2), (Floats{0, 0}));
}

}  // namespace
}  // namespace freshet::testing
