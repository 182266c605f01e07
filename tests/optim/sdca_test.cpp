#include "freshet/sdca.h"

#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include <map>
#include <numeric>
#include <set>

#include "optim/sdca_loss.h"
#include "optim/sdca_pass.h"
#include "optim/sdca_problem.h"
#include "tests/support/golden.h"

namespace freshet::testing {
namespace {

using Groups = std::vector<std::vector<float>>;
using IdGroups = std::vector<std::vector<std::int64_t>>;

const Json& golden() {
  static const Json vectors = read_golden("sdca.json");
  return vectors;
}

SdcaOptions options_from(const Json& options) {
  const std::map<std::string, SdcaLoss> losses{{"logistic_loss", SdcaLoss::kLogistic},
                                               {"squared_loss", SdcaLoss::kSquared},
                                               {"hinge_loss", SdcaLoss::kHinge},
                                               {"smooth_hinge_loss", SdcaLoss::kSmoothHinge},
                                               {"poisson_loss", SdcaLoss::kPoisson}};
  return {.loss = losses.at(options["loss_type"]),
          .l1 = options["l1"],
          .l2 = options["l2"],
          .num_loss_partitions = options["num_loss_partitions"],
          .num_inner_iterations = options["num_inner_iterations"],
          .seed = std::nullopt};
}

// Owns the inputs of the op, with weights and states at zero.
struct Problem {
  Problem() = default;
  explicit Problem(const Json& inputs)
      : examples(inputs["sparse_example_indices"]),
        ids(inputs["sparse_feature_indices"]),
        values(inputs["sparse_feature_values"]),
        weight_ids(inputs["sparse_indices"]),
        labels(inputs["example_labels"].get<std::vector<float>>()),
        example_weights(inputs["example_weights"].get<std::vector<float>>()),
        states(labels.size()) {
    values.resize(ids.size());
    for (const auto& group : weight_ids) sparse_weights.emplace_back(group.size());
    for (const Groups rows : inputs["dense_features"]) {
      dense_weights.emplace_back(rows.at(0).size());
      dense.emplace_back();
      for (const auto& row : rows) dense.back().insert(dense.back().end(), row.begin(), row.end());
    }
  }

  [[nodiscard]] SdcaInputs inputs() const {
    SdcaInputs inputs{.labels = labels, .example_weights = example_weights, .states = states};
    for (std::size_t i = 0; i < ids.size(); ++i) {
      inputs.sparse.push_back({examples[i], ids[i], values[i], weight_ids[i], sparse_weights[i]});
    }
    for (std::size_t i = 0; i < dense.size(); ++i)
      inputs.dense.push_back({dense[i], dense_weights[i]});
    return inputs;
  }

  IdGroups examples;
  IdGroups ids;
  Groups values;
  IdGroups weight_ids;
  Groups sparse_weights;
  Groups dense;
  Groups dense_weights;
  std::vector<float> labels;
  std::vector<float> example_weights;
  std::vector<SdcaState> states;
};

void expect_close(std::span<const float> got, const Json& expected, double absolute = 2e-5) {
  ASSERT_EQ(got.size(), expected.size());
  for (std::size_t i = 0; i < got.size(); ++i) {
    const float wanted = as_float(expected[i]);
    if (got[i] != wanted) {
      EXPECT_NEAR(got[i], wanted, absolute + 2e-5 * std::abs(wanted)) << i;
    }
  }
}

void expect_close(const Groups& got, const Json& expected, double absolute = 2e-5) {
  ASSERT_EQ(got.size(), expected.size());
  for (std::size_t i = 0; i < got.size(); ++i) expect_close(got[i], expected[i], absolute);
}

Groups columns_of(const std::vector<SdcaState>& states) {
  Groups rows;
  for (const auto& [dual, primal, conjugate, weight] : states) {
    rows.push_back({dual, primal, conjugate, weight});
  }
  return rows;
}

TEST(Sdca, OneExampleMatchesTensorFlow) {
  for (const Json& test : golden()["one_example"]) {
    SCOPED_TRACE(test.dump());
    Problem problem;
    problem.dense = {{as_float(test["x"])}};
    problem.dense_weights = {{as_float(test["weight"])}};
    problem.labels = {as_float(test["label"])};
    problem.example_weights = {as_float(test["example_weight"])};
    problem.states = {{as_float(test["dual"])}};
    const SdcaUpdate update = sdca_optimize(options_from(test["options"]), problem.inputs());
    expect_close(columns_of(update.states).at(0), test["out_state"]);
    expect_close(update.dense_deltas.at(0), Json::array({test["out_delta"]}));
  }
}

TEST(Sdca, SingleCallsMatchTensorFlow) {
  for (const Json& test : golden()["single_call"]) {
    SCOPED_TRACE(test["name"]);
    Problem problem(test["inputs"]);
    for (const Json& call : test["calls"]) {
      problem.sparse_weights = call["sparse_weights"];
      problem.dense_weights = call["dense_weights"];
      for (std::size_t i = 0; i < problem.states.size(); ++i) {
        problem.states[i].dual = as_float(call["example_state_data"][i][0]);
      }
      const SdcaUpdate update = sdca_optimize(options_from(test["options"]), problem.inputs());
      expect_close(columns_of(update.states), call["out_example_state_data"]);
      expect_close(update.sparse_deltas, call["out_delta_sparse_weights"]);
      expect_close(update.dense_deltas, call["out_delta_dense_weights"]);
    }
  }
}

TEST(Sdca, ShrinkMatchesTensorFlow) {
  for (const Json& test : golden()["shrink_l1"]) {
    std::vector<float> weights = test["weights"];
    sdca_shrink_l1(test["l1"], test["l2"], weights);
    expect_close(weights, test["expected"]);
  }
}

TEST(Sdca, FprintMatchesTensorFlow) {
  const Json hashing = read_golden("hashing.json");
  for (const Json& test : hashing["strings"]) {
    EXPECT_THAT(sdca_fprint(from_hex(test["hex"])),
                ::testing::ElementsAre(as_signed(test["sdca_fprint"][0]),
                                       as_signed(test["sdca_fprint"][1])));
  }
  EXPECT_EQ(sdca_key(0, 0), (std::array<std::int64_t, 2>{-2, 0}));
  EXPECT_EQ(sdca_key(1, 1), (std::array<std::int64_t, 2>{-1, 1}));
  EXPECT_EQ(sdca_key(2, 1), (std::array<std::int64_t, 2>{2, 1}));
}

TEST(Sdca, EveryOrderConvergesToTensorFlowsOptimum) {
  for (const Json& test : golden()["converged"]) {
    const Problem problem(test["inputs"]);
    const double total_weight =
        std::accumulate(problem.example_weights.begin(), problem.example_weights.end(), 0.0);
    for (const Json& run : test["runs"]) {
      for (const bool adaptive : {false, true}) {
        SCOPED_TRACE(run["options"].dump() + (adaptive ? " adaptive" : ""));
        SdcaOptions options = options_from(run["options"]);
        options.seed = 7;
        options.adaptive = adaptive;
        const double target = options.loss == SdcaLoss::kHinge ? 2e-6 : 1e-9;
        SdcaSolution solution = sdca_solve(options, problem.inputs(), target);
        EXPECT_LE(solution.duality_gap, target);
        EXPECT_NEAR(solution.objective / total_weight, run["objective"].get<double>(), 1e-5);
        for (Groups* groups : {&solution.update.sparse_deltas, &solution.update.dense_deltas}) {
          for (auto& weights : *groups) sdca_shrink_l1(options.l1, options.l2, weights);
        }
        expect_close(solution.update.sparse_deltas, run["sparse_weights"], run["weight_tolerance"]);
        expect_close(solution.update.dense_deltas, run["dense_weights"], run["weight_tolerance"]);
      }
    }
  }
}

TEST(SdcaThreaded, PartitionsGiveTheSameBitsOnAnyThreads) {
  const Problem problem(golden()["converged"][0]["inputs"]);
  const auto solve = [&](int threads, std::uint64_t seed) {
    const SdcaOptions options{
        .num_loss_partitions = 5, .adaptive = true, .seed = seed, .threads = threads};
    return sdca_solve(options, problem.inputs(), 0, 20).update.sparse_deltas;
  };
  EXPECT_EQ(solve(1, 3), solve(4, 3));
  EXPECT_NE(solve(1, 3), solve(1, 4));
}

TEST(Sdca, AdaptiveOrderFillsUpWithTheExamplesNotYetTaken) {
  std::vector<SdcaExample> examples(1000);
  std::vector<SdcaExample*> all;
  for (SdcaExample& example : examples) {
    example.label = all.size() == 500 ? 1e12F : static_cast<float>(all.size());
    all.push_back(&example);
  }
  const auto visits = sdca_visits({LossType::kSquared, 0, 1}, all, {}, {1, true});
  ASSERT_EQ(visits.size(), all.size());
  EXPECT_EQ(visits.front(), all[500]);
  const auto repeats = std::ranges::count(visits, all[500]);
  EXPECT_THAT(repeats, ::testing::AllOf(::testing::Ge(2), ::testing::Le(6)));
  EXPECT_EQ(visits[repeats], all.back());
  EXPECT_EQ(std::set(visits.begin(), visits.end()).size(), all.size() + 1 - repeats);
}

TEST(Sdca, HasNoneOfTensorFlowsNumericFaults) {
  EXPECT_NEAR(next_dual(LossType::kPoisson, 0, 0, 30, 1), -26.715, 1e-3);
  EXPECT_EQ(next_dual(LossType::kHinge, 0.25, 1, 1, 0), 0.25);
  EXPECT_EQ(next_dual(LossType::kHinge, 0.25, 1, 0.5, 0), 1);
  EXPECT_EQ(next_dual(LossType::kHinge, -0.25, 0, -2, 0), 0);
}

// After a step, the dual is minus the slope at the new margin, which bisection finds as well.
RC_GTEST_PROP(Sdca, AStepLandsOnTheRootAtAnyScale, ()) {
  const bool poisson = *rc::gen::arbitrary<bool>();
  const auto between = [](int low, int high) {
    return *rc::gen::resize(rc::kNominalSize, rc::gen::inRange(100 * low, 100 * high)) / 100.0;
  };
  const float label = poisson ? static_cast<float>(between(0, 50)) : *rc::gen::element(0.F, 1.F);
  const double margin = between(-60, 60);
  const double curvature = std::pow(10, between(-6, 30));
  const auto residual = [&](double at) {
    return poisson ? label - std::exp(at) : (2 * label - 1) / (1 + std::exp((2 * label - 1) * at));
  };
  double low = -500;
  double high = 500;
  for (int i = 0; i < 100; ++i) {
    const double middle = (low + high) / 2;
    (middle - margin > curvature * residual(middle) ? high : low) = middle;
  }
  const double dual =
      next_dual(poisson ? LossType::kPoisson : LossType::kLogistic, 0, label, margin, curvature);
  RC_ASSERT(std::abs(margin + curvature * dual - low) < 1e-6);
}

TEST(Sdca, NoExamplesGiveZeroDeltas) {
  Problem problem;
  problem.dense = {{}};
  problem.dense_weights = {{1, 2}};
  EXPECT_EQ(sdca_optimize({}, problem.inputs()).dense_deltas, (Groups{{0, 0}}));
}

TEST(Sdca, BadInputIsNamed) {
  using Damage = std::function<void(Problem&, SdcaOptions&)>;
  const std::vector<std::pair<const char*, Damage>> faults{
      {"no feature group", [](Problem& p, auto&) { p.ids = {}, p.dense = {}; }},
      {"the label -1", [](Problem& p, auto&) { p.labels[1] = -1; }},
      {"the label 0.5", [](Problem& p, auto& o) { p.labels[1] = 0.5, o.loss = SdcaLoss::kHinge; }},
      {"the label -2", [](Problem& p, auto& o) { p.labels[1] = -2, o.loss = SdcaLoss::kPoisson; }},
      {"the label nan",
       [](Problem& p, auto& o) { p.labels[1] = NAN, o.loss = SdcaLoss::kSquared; }},
      {"no weight for id -9", [](Problem& p, auto&) { p.ids[0][0] = -9; }},
      {"twice in example 0", [](Problem& p, auto&) { p.ids[0][1] = p.ids[0][0]; }},
      {"119 states", [](Problem& p, auto&) { p.states.pop_back(); }},
      {"dense group 1 has 120 features",
       [](Problem& p, auto&) { p.dense_weights[1].push_back(0); }},
      {"out of order", [](Problem& p, auto&) { p.examples[0][0] = 5; }},
      {"index 120 out of", [](Problem& p, auto&) { p.examples[1].back() = 120; }},
      {"two weights for id", [](Problem& p, auto&) { p.weight_ids[0][1] = p.weight_ids[0][0]; }},
      {"and 1 values", [](Problem& p, auto&) { p.values[2] = {1}; }},
      {"the weight -1", [](Problem& p, auto&) { p.example_weights[3] = -1; }},
      {"the dual inf", [](Problem& p, auto&) { p.states[3].dual = INFINITY; }},
      {"a weight that is not finite", [](Problem& p, auto&) { p.sparse_weights[1][0] = NAN; }},
      {"a feature that is not finite", [](Problem& p, auto&) { p.dense[0][4] = INFINITY; }},
      {"l2 must", [](auto&, SdcaOptions& o) { o.l2 = 0; }},
      {"l1 must", [](auto&, SdcaOptions& o) { o.l1 = -1; }},
      {"num_loss_partitions", [](auto&, SdcaOptions& o) { o.num_loss_partitions = 0; }},
      {"num_inner_iterations", [](auto&, SdcaOptions& o) { o.num_inner_iterations = 0; }},
      {"loss is unknown", [](auto&, SdcaOptions& o) { o.loss = static_cast<SdcaLoss>(9); }},
  };
  for (const auto& [cause, damage] : faults) {
    Problem problem(golden()["converged"][0]["inputs"]);
    SdcaOptions options;
    damage(problem, options);
    EXPECT_THAT([&] { sdca_optimize(options, problem.inputs()); },
                ::testing::ThrowsMessage<ConfigError>(::testing::HasSubstr(cause)));
  }
}

}  // namespace
}  // namespace freshet::testing
