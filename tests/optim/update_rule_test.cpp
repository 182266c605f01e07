#include "optim/update_rule.h"

#include <gtest/gtest.h>
#include <hwy/targets.h>

#include <cmath>
#include <map>
#include <random>
#include <vector>

#include "tests/support/golden.h"

namespace freshet::testing {
namespace {

using Kind = Optimizer::Kind;
using Floats = std::vector<float>;
using Table = std::vector<Floats>;

constexpr std::array kEveryRule{
    Optimizer{.kind = Kind::kAdagrad},
    Optimizer{.kind = Kind::kAdam},
    Optimizer{.kind = Kind::kAdam, .weight_decay = 0.1F},
    Optimizer{.kind = Kind::kMomentum, .weight_decay = 0.1F},
    Optimizer{.kind = Kind::kMomentum, .nesterov = true},
    Optimizer{.kind = Kind::kRmsProp},
    Optimizer{.kind = Kind::kFtrl, .l1 = 0.01F, .l2_shrinkage = 0.1F},
    Optimizer{.kind = Kind::kFtrl, .learning_rate_power = -0.3F},
};

// Weights followed by their slots.
struct Row {
  Row(const Optimizer& optimizer, const Floats& weights)
      : optimizer(optimizer), part{0, weights.size(), weights.size()}, floats(weights) {
    floats.resize(weights.size() * (1 + slot_names(optimizer).size()));
    initialize_slots(optimizer, floats.data(), part);
  }

  void step(std::uint64_t number, const Floats& gradients) {
    UpdateRule(optimizer, number, optimizer.learning_rate)
        .apply(std::array{floats.data()}, part, gradients.data(), 1);
  }

  Optimizer optimizer;
  RowPart part;
  Floats floats;
};

Floats random_floats(std::size_t count, std::mt19937& random) {
  Floats floats(count);
  for (float& value : floats) value = std::normal_distribution<float>()(random);
  return floats;
}

Optimizer golden_optimizer(const Json& test) {
  const std::map<std::string, Kind> kinds{{"ftrl", Kind::kFtrl},
                                          {"adagrad", Kind::kAdagrad},
                                          {"lazy_adam", Kind::kAdam},
                                          {"momentum", Kind::kMomentum}};
  const Json& given = test["params"];
  return {.kind = kinds.at(test["optimizer"]),
          .learning_rate = given["lr"],
          .epsilon = given.value("epsilon", 0.0F),
          .beta1 = given.value("beta1", 0.0F),
          .beta2 = given.value("beta2", 0.0F),
          .momentum = given.value("momentum", 0.0F),
          .nesterov = given.value("nesterov", false),
          .learning_rate_power = given.value("lr_power", 0.0F),
          .l1 = given.value("l1", 0.0F),
          .l2 = given.value("l2", 0.0F),
          .l2_shrinkage = given.value("l2_shrinkage", 0.0F)};
}

Table golden_rows(const Json& state) {
  Table rows(state["var"].size());
  for (const char* name : {"var", "accum", "linear", "m", "v"}) {
    if (!state.contains(name)) continue;
    for (std::size_t row = 0; row < rows.size(); ++row) {
      for (const Json& value : state[name][row]) rows[row].push_back(value);
    }
  }
  return rows;
}

TEST(UpdateRule, MatchesTensorFlow) {
  const Json golden = read_golden("optimizers.json");
  ASSERT_EQ(golden["cases"].size(), 32);
  for (const Json& test : golden["cases"]) {
    SCOPED_TRACE(test["name"].get<std::string>());
    const Optimizer optimizer = golden_optimizer(test);
    const std::size_t width = test["dim"];
    Table table = golden_rows(test["initial"]);
    std::uint64_t number = 0;
    for (const Json& step : test["steps"]) {
      std::vector<float*> rows;
      Floats sums(table.size() * width);
      for (std::size_t i = 0; i < step["indices"].size(); ++i) {
        float* row = table[step["indices"][i]].data();
        const std::size_t at = std::ranges::find(rows, row) - rows.begin();
        if (at == rows.size()) rows.push_back(row);
        for (std::size_t j = 0; j < width; ++j)
          sums[at * width + j] += as_float(step["grad"][i][j]);
      }
      UpdateRule(optimizer, ++number, optimizer.learning_rate)
          .apply(rows, {0, width, width}, sums.data(), 1);
      const Table expected = golden_rows(step["after"]);
      for (std::size_t row = 0; row < table.size(); ++row) {
        for (std::size_t i = 0; i < table[row].size(); ++i) {
          EXPECT_NEAR(table[row][i], expected[row][i], 2e-6 + 5e-5 * std::abs(expected[row][i]));
        }
      }
    }
  }
}

// A weight of 1 gets a gradient of 0.5 at steps 1 and 3, at a rate of 0.1.
TEST(UpdateRule, MatchesEasyRec) {
  struct Case {
    Optimizer optimizer;
    std::vector<std::string> slots;
    float after_first;
    float after_third;
  };
  const std::vector<Case> cases{
      {{.kind = Kind::kAdagrad, .epsilon = 0}, {"Adagrad"}, 0.915485, 0.850935},
      {{.kind = Kind::kFtrl}, {"Ftrl", "Ftrl_1"}, 0.380962, 0.316412},
      {{.kind = Kind::kFtrl, .l1 = 0.1, .l2 = 0.2, .l2_shrinkage = 0.3},
       {"Ftrl", "Ftrl_1"},
       0.246007,
       0.166507},
      {{.kind = Kind::kMomentum}, {"Momentum"}, 0.95, 0.855},
      {{.kind = Kind::kMomentum, .weight_decay = 0.01}, {"MomentumW"}, 0.94, 0.8356},
      {{.kind = Kind::kRmsProp, .epsilon = 1}, {"RMSProp", "RMSProp_1"}, 0.963963, 0.894842},
      {{.kind = Kind::kAdam}, {"Adam", "Adam_1"}, 0.9, 0.751195},
      {{.kind = Kind::kAdam, .weight_decay = 0.01}, {"AdamW", "AdamW_1"}, 0.89, 0.732965}};
  for (auto [optimizer, slots, after_first, after_third] : cases) {
    SCOPED_TRACE(slots[0]);
    EXPECT_EQ(slot_names(optimizer), slots);
    optimizer.learning_rate = 0.1F;
    Row row(optimizer, {1});
    if (optimizer.kind == Kind::kFtrl) row.floats[2] = 0;  // EasyRec does not preserve weights.
    row.step(1, {0.5});
    EXPECT_NEAR(row.floats[0], after_first, 3e-6);
    if (optimizer.kind == Kind::kAdam) {
      // EasyRec's Adam also moves a row that is not in the batch, but does not decay it.
      row.optimizer.weight_decay = 0;
      row.step(2, {0});
      row.optimizer = optimizer;
    }
    row.step(3, {0.5});
    EXPECT_NEAR(row.floats[0], after_third, 3e-6);
  }
}

TEST(UpdateRule, GivesTheSameBitsAtEveryWidthOnEveryInstructionSet) {
  constexpr std::size_t kWidth = 47;  // Takes vectors of every size.
  for (const Optimizer& optimizer : kEveryRule) {
    std::mt19937 random(1);
    const Row start(optimizer, random_floats(kWidth, random));
    const Floats gradients = random_floats(kWidth, random);
    const UpdateRule rule(optimizer, 3, 0.1F);
    Floats expected = start.floats;
    for (std::size_t i = 0; i < kWidth; ++i) {
      const float halved = gradients[i] / 2;
      rule.apply_alone(expected.data(), {i, 1, kWidth}, &halved, 1);
    }
    ASSERT_NE(expected, start.floats);
    for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
      hwy::SetSupportedTargetsForTest(target);
      Floats shared = start.floats;
      rule.apply(std::array{shared.data()}, start.part, gradients.data(), 0.5F);
      EXPECT_EQ(shared, expected) << hwy::TargetName(target);
      Floats alone = start.floats;
      rule.apply_alone(alone.data(), start.part, gradients.data(), 0.5F);
      EXPECT_EQ(alone, expected) << hwy::TargetName(target);
    }
    hwy::SetSupportedTargetsForTest(0);
  }
}

TEST(UpdateRule, ZeroGradientKeepsANewFtrlRow) {
  const Floats weights{0.5F, -0.01F, 0};
  Row row({.kind = Kind::kFtrl, .l1 = 0.3F, .l2 = 0.2F, .beta = 1}, weights);
  row.step(1, {0, 0, 0});
  for (std::size_t i = 0; i < weights.size(); ++i) EXPECT_NEAR(row.floats[i], weights[i], 1e-7);
}

TEST(UpdateRule, AWarmUpFromZeroDoesNotBlowUpFtrl) {
  Row row({.kind = Kind::kFtrl, .learning_rate = 0}, {0.5F});
  row.step(1, {1});
  EXPECT_EQ(row.floats[0], 0.5F);
  row.optimizer.learning_rate = 0.1F;
  row.step(2, {1});
  EXPECT_LT(std::abs(row.floats[0]), 1);
}

TEST(UpdateRule, CountsNanAsZero) {
  for (const Optimizer& optimizer : kEveryRule) {
    Row with_nan(optimizer, {1});
    Row with_zero(optimizer, {1});
    with_nan.step(1, {NAN});
    with_zero.step(1, {0});
    EXPECT_EQ(with_nan.floats, with_zero.floats);
  }
}

TEST(UpdateRule, DecayingStateNeverBecomesDenormal) {
  for (Optimizer optimizer : kEveryRule) {
    optimizer.beta2 = 0.9F;
    Row row(optimizer, {1});
    for (std::uint64_t step = 1; step < 1200; ++step) {
      row.step(step, {step == 1 ? 1.0F : 0.0F});
      for (const float value : row.floats) ASSERT_NE(std::fpclassify(value), FP_SUBNORMAL);
    }
  }
}

TEST(UpdateRule, StaysFiniteUnderAnyGradientAndSettings) {
  const Floats gradients{0, 1e-45F, -1e-25F, 1, 5e19F, -3e38F, INFINITY, -INFINITY, NAN};
  const Floats sizes{0, 1e-12F, 0.5F, 1, 1e12F};
  const Floats shares{0, 0.5F, 1 - 1e-7F};
  std::mt19937 random(1);
  const auto any = [&](const Floats& of) { return of[random() % of.size()]; };
  for (int trial = 0; trial < 10'000; ++trial) {
    Optimizer optimizer = kEveryRule[trial % kEveryRule.size()];
    for (float* size :
         {&optimizer.learning_rate, &optimizer.initial_accumulator, &optimizer.epsilon,
          &optimizer.l1, &optimizer.l2, &optimizer.l2_shrinkage}) {
      *size = any(sizes);
    }
    for (float* share : {&optimizer.weight_decay, &optimizer.beta1, &optimizer.beta2,
                         &optimizer.momentum, &optimizer.decay}) {
      *share = any(shares);
    }
    optimizer.learning_rate_power = -any(sizes);
    Row row(optimizer, {any(sizes)});
    for (std::uint64_t step = 1; step <= 10; ++step) {
      row.step(step, {any(gradients)});
      for (const float value : row.floats) ASSERT_TRUE(std::isfinite(value)) << trial;
    }
  }
}

}  // namespace
}  // namespace freshet::testing
