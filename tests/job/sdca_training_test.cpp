// SDCA as the update stage of a job.

#include <fmt/format.h>

#include <map>
#include <random>
#include <set>

#include "freshet/sdca.h"
#include "sinks/checkpoint/checkpoint.h"
#include "tests/job/job_fixture.h"

namespace freshet::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

constexpr int kItems = 40;
constexpr const char* kConfig = R"(
data_config {
  label_fields: "label" sample_weight: "weight" example_id_field: "id" batch_size: 10
  input_fields { input_name: "label" }
  input_fields { input_name: "id" }
  input_fields { input_name: "item" input_type: INT64 }
  input_fields { input_name: "price" input_type: FLOAT }
  input_fields { input_name: "weight" input_type: FLOAT }
}
feature_config {
  features { input_names: "item" }
  features { input_names: "price" feature_type: RawFeature }
}
model_config { model_class: "Linear" }
train_config { optimizer_config { sdca_optimizer { l2_reg: 2 target_gap: 1e-11 } } }
)";

std::string sdca(std::string_view fields) {
  return fmt::format("train_config {{ optimizer_config {{ sdca_optimizer {{ {} }} }} }}", fields);
}

struct Sale {
  float label;
  int id;
  std::int64_t item;
  float price;
  float weight;
};

// Items drift, so that early ones leave the window.
std::vector<Sale> make_sales(int count) {
  std::mt19937 random(5);
  std::vector<Sale> sales;
  for (int i = 0; i < count; ++i) {
    const auto item = static_cast<std::int64_t>(i * kItems / 2 / count + random() % (kItems / 2));
    const float price = static_cast<float>(random() % 16) / 8;
    const bool sold = static_cast<float>(random() % 8) + price < static_cast<float>(item % 8);
    sales.push_back({sold ? 1.F : 0.F, i, item, price, static_cast<float>(1 + random() % 3) / 2});
  }
  return sales;
}

std::string csv(std::span<const Sale> sales) {
  std::string text;
  for (const auto& [label, id, item, price, weight] : sales) {
    text += fmt::format("{},{},{},{},{}\n", label, id, item, price, weight);
  }
  return text;
}

struct Optimum {
  std::vector<float> margins;  // Of each item, at price 1.
  double objective;
};

Optimum batch_optimum(std::span<const Sale> sales, const SdcaOptions& options) {
  std::vector<float> features;
  std::vector<float> labels;
  std::vector<float> weights;
  for (const Sale& sale : sales) {
    for (int item = 0; item < kItems; ++item) features.push_back(item == sale.item ? 1 : 0);
    features.insert(features.end(), {sale.price, 1});
    labels.push_back(sale.label);
    weights.push_back(sale.weight);
  }
  const std::vector<float> zeros(kItems + 2);
  const std::vector<SdcaState> states(sales.size());
  SdcaSolution solution =
      sdca_solve(options, {{}, {{features, zeros}}, labels, weights, states}, 1e-11);
  std::vector<float>& w = solution.update.dense_deltas.front();
  sdca_shrink_l1(options.l1, options.l2, w);
  for (int item = 0; item < kItems; ++item) w[item] += w[kItems] + w[kItems + 1];
  return {{w.begin(), w.begin() + kItems}, solution.objective};
}

class SdcaTraining : public JobFixture {
 protected:
  SdcaTraining() { config_text_ = kConfig; }

  // From the checkpoint, through `link`.
  template <class Link>
  void expect_margins(const Optimum& expected, Link link) {
    Predictor predictor = Predictor::open(dir_ / model_);
    for (int item = 0; item < kItems; ++item) {
      EXPECT_NEAR(predictor.predict(fmt::format(",,{},1,", item)), link(expected.margins[item]),
                  1e-4)
          << item;
    }
  }
  void expect_probabilities(const Optimum& expected) {
    expect_margins(expected, [](float margin) { return 1 / (1 + std::exp(-margin)); });
  }

  // How far v is from the sum that the duals in the checkpoint give it, in any place or row.
  [[nodiscard]] double invariant_error(double l2) const {
    const Checkpoint checkpoint = Checkpoint::require_latest(dir_ / model_);
    const Tensors& tensors = checkpoint.manifest().tensors;
    const auto& v = tensor_of<double>(tensors, "sdca/unshrunk");
    const auto& duals = tensor_of<double>(tensors, "sdca/duals");
    const auto& sizes = tensor_of<std::uint32_t>(tensors, "sdca/sizes");
    const std::uint32_t* place = tensor_of<std::uint32_t>(tensors, "sdca/places").data();
    const float* value = tensor_of<float>(tensors, "sdca/values").data();
    std::vector<double> errors = v;
    for (std::size_t i = 0; i < duals.size(); ++i) {
      const double scale = duals[i] * tensor_of<float>(tensors, "sdca/targets")[2 * i + 1] / l2;
      for (std::uint32_t j = 0; j < sizes[2 * i]; ++j) {
        errors[*place++] -= scale * (sizes[2 * i + 1] != 0 ? *value++ : 1);
      }
    }
    for (const StoredTable& table : checkpoint.manifest().tables) {
      const std::vector<float> rows = checkpoint.read_part(table, 0).rows;
      for (std::size_t i = 0; i < rows.size(); i += 3) {
        const auto own =
            std::bit_cast<std::uint32_t>(rows[i + 2]) - std::bit_cast<std::uint32_t>(1.F);
        errors.push_back(rows[i] - (own == 0 ? 0 : static_cast<float>(v.at(own))));
      }
    }
    return std::max(std::ranges::max(errors), -std::ranges::min(errors));
  }

  const std::vector<Sale> sales_ = make_sales(1500);
  const std::span<const Sale> last_window_ = std::span(sales_).last(300);
};

TEST_F(SdcaTraining, ForgettingEndsAtTheOptimumOfTheLastWindow) {
  const Optimum expected = batch_optimum(last_window_, {.l1 = 0.5, .l2 = 2});
  for (const std::string more : {"", "adaptive: true", "num_loss_partitions: 3"}) {
    model_ = "model " + more;
    const Metrics metrics =
        train(csv(sales_), sdca("l1_reg: 0.5 window_examples: 300 on_expiry: FORGET " + more));
    EXPECT_NEAR(metrics.objective, expected.objective, 1e-6);
    EXPECT_LE(metrics.duality_gap, 1e-11);
    expect_probabilities(expected);
  }
}

TEST_F(SdcaTraining, AWindowOfStepsHoldsTheExamplesThatAreNoOlder) {
  train(csv(sales_), sdca("window_steps: 29 on_expiry: FORGET"));
  expect_probabilities(batch_optimum(last_window_, {.l2 = 2}));
}

TEST_F(SdcaTraining, EveryLossIsSolved) {
  for (const auto& [name, loss] : {std::pair{"L2_LOSS", SdcaLoss::kSquared},
                                   {"HINGE_LOSS", SdcaLoss::kHinge},
                                   {"SMOOTH_HINGE_LOSS", SdcaLoss::kSmoothHinge},
                                   {"POISSON_LOSS", SdcaLoss::kPoisson}}) {
    model_ = name;
    const Optimum expected = batch_optimum(last_window_, {.loss = loss, .l2 = 2});
    const Metrics metrics =
        train(csv(last_window_), fmt::format("model_config {{ loss_type: {} }}", name));
    EXPECT_NEAR(metrics.objective, expected.objective, 1e-6) << name;
    const bool exponential = loss == SdcaLoss::kPoisson;
    expect_margins(expected, [&](float margin) { return exponential ? std::exp(margin) : margin; });
  }
}

TEST_F(SdcaTraining, KeepingRemembersItemsThatHaveLeftTheWindow) {
  train(csv(sales_), sdca("window_examples: 300"));
  Predictor predictor = Predictor::open(dir_ / model_);
  EXPECT_GT(predictor.predict(",,7,1,"), predictor.predict(",,8,1,") + 0.3);
}

TEST_F(SdcaTraining, CorrectionsAndDuplicatesCountOnce) {
  std::vector<Sale> stream;
  for (int i = 0; i < std::ssize(sales_) + 50; ++i) {
    if (i < std::ssize(sales_)) {
      stream.push_back(sales_[i]);
      if (i % 3 == 0) stream.back() = {1 - sales_[i].label, i, 1000 + i, 2, 1};
    }
    if (const int earlier = i - 50; earlier >= 0 && earlier % 3 != 1)
      stream.push_back(sales_[earlier]);
  }
  train(csv(stream), sdca("window_examples: 300 on_expiry: FORGET"));
  expect_probabilities(batch_optimum(last_window_, {.l2 = 2}));

  model_ = "keep";
  train(csv(stream));
  expect_probabilities(batch_optimum(sales_, {.l2 = 2}));
}

TEST_F(SdcaTraining, MissingIdsReplaceNothing) {
  const double distinct = train("1,a,1,1,1\n0,b,2,1,1\n1,c,3,1,1\n0,d,4,1,1\n").objective;
  model_ = "missing";
  EXPECT_EQ(train("1,,1,1,1\n0,,2,1,1\n1,NULL,3,1,1\n0,NULL,4,1,1\n").objective, distinct);
}

TEST_F(SdcaTraining, TheInvariantSurvivesAdmissionEvictionAndReturn) {
  const Metrics metrics =
      train(csv(sales_), sdca("window_examples: 300 on_expiry: FORGET") +
                             "model_config { ev_params { filter_freq: 2 steps_to_live: 2 } }");
  EXPECT_GT(metrics.evicted_keys, 3 * kItems);
  EXPECT_LE(metrics.duality_gap, 1e-11);
  EXPECT_LT(invariant_error(2), 1e-12);
}

TEST_F(SdcaTraining, AForgottenOutlierLeavesNoRounding) {
  Job job = Job::open(config(sdca("window_examples: 300 on_expiry: FORGET") +
                             "model_config { loss_type: L2_LOSS }"));
  job.start();
  job.push("1e15,outlier,25,1e-3,1e6");
  for (const Sale& sale : make_sales(6000)) job.push(csv({&sale, 1}));
  job.stop();
  EXPECT_LT(invariant_error(2), 1e-10);
  EXPECT_LT(job.metrics().duality_gap, 1);
}

TEST_F(SdcaTraining, RestartsChangeNoBit) {
  for (const std::string expiry : {"KEEP", "FORGET"}) {
    const std::string more = sdca("window_examples: 300 adaptive: true on_expiry: " + expiry) +
                             "model_config { ev_params { filter_freq: 2 steps_to_live: 3 } }";
    std::set<std::string> results;
    for (const std::size_t run_length : {1500, 170}) {
      model_ = expiry + std::to_string(run_length);
      for (std::size_t begin = 0; begin < sales_.size(); begin += run_length) {
        Job job = Job::open(config(more));
        job.start();
        for (std::size_t i = begin; i < std::min(begin + run_length, sales_.size()); ++i) {
          job.push(csv({&sales_[i], 1}));
        }
        job.stop();
      }
      results.insert(bits());
    }
    EXPECT_EQ(results.size(), 1);
  }
}

TEST_F(SdcaTraining, NewPenaltiesApplyToWhatWasLearned) {
  train(csv(last_window_));
  train(csv(last_window_), sdca("l1_reg: 1 l2_reg: 8"));
  expect_probabilities(batch_optimum(last_window_, {.l1 = 1, .l2 = 8}));
}

TEST_F(SdcaTraining, LabelsThatALossCannotTakeAreRejected) {
  const std::string good = "1,a,1,1,1\n0,b,1,1,1\n";
  EXPECT_EQ(train(good + "0.5,c,1,1,1\n", "model_config { loss_type: HINGE_LOSS }").rejected, 1);
  EXPECT_THAT(log_, HasSubstr("is between the classes"));
  model_ = "poisson";
  EXPECT_EQ(train(good + "-1,c,1,1,1\n", "model_config { loss_type: POISSON_LOSS }").rejected, 1);
  EXPECT_THAT(log_, HasSubstr("is negative"));
}

TEST_F(SdcaTraining, BadSettingsAreNamed) {
  for (const auto& [text, cause] : std::map<std::string, std::string>{
           {sdca("l2_reg: 0"), "l2_reg: must be from"},
           {sdca("window_examples: 0"), "would grow for ever"},
           {sdca("num_loss_partitions: 0"), "num_loss_partitions: must be from 1"},
           {"model_config { loss_type: SIGMOID_L2_LOSS }", "is not convex"},
           {"data_config { example_id_field: 'price' }", "must be a STRING or integer"},
           {"train_config { optimizer_config { ftrl_optimizer { learning_rate { "
            "constant_learning_rate {} } } } }",
            "needs sdca_optimizer"}}) {
    const Config faulty = config(text);
    EXPECT_THAT([&] { (void)faulty.describe(); }, ThrowsMessage<ConfigError>(HasSubstr(cause)));
  }
}

using SdcaTrainingThreaded = SdcaTraining;

TEST_F(SdcaTrainingThreaded, PredictsAndReportsWhileItLearns) {
  Job job = Job::open(config(sdca("window_examples: 300 num_loss_partitions: 2"))
                          .set_input(dir_.write("data", csv(make_sales(20'000)))));
  Predictor predictor = job.predictor();
  job.start();
  while (!job.wait_for({}))
    ASSERT_THAT(predictor.predict(",,20,1,"), ::testing::FloatNear(0.5, 0.5));
  EXPECT_EQ(predictor.predict(",,20,1,"), Predictor::open(dir_ / model_).predict(",,20,1,"));
}

}  // namespace
}  // namespace freshet::testing
