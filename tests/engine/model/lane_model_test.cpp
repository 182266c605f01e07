#include <gmock/gmock.h>
#include <hwy/targets.h>
#include <rapidcheck.h>

#include <cmath>
#include <map>
#include <random>

#include "engine/model/lane_mixer.h"
#include "engine/model/model.h"

namespace freshet::testing {
namespace {

using ::testing::FloatNear;
using ::testing::Pointwise;

constexpr std::array kLosses{LossType::kLogistic, LossType::kSquared,     LossType::kSigmoidSquared,
                             LossType::kHinge,    LossType::kSmoothHinge, LossType::kPoisson};

struct Sample {
  std::map<std::uint64_t, float> values;
  float label = 0;
  float weight = 1;
  double truth = 0;  // The margin that the label was drawn from.
};
using Samples = std::vector<Sample>;

constexpr std::uint64_t kCountKey = 0;

// Ids from 1 to 60, and a count of up to 1,000 that matters more than any of them.
Samples make_samples(std::size_t size, LossType loss = LossType::kLogistic) {
  std::mt19937_64 random(1);
  std::uniform_real_distribution<float> uniform;
  Samples samples(size);
  for (Sample& sample : samples) {
    sample.values[kCountKey] = 1000 * uniform(random);
    for (auto ids = random() % 8; ids > 0; --ids) sample.values[1 + random() % 60] = 1;
    sample.truth = -2;
    for (const auto& [key, value] : sample.values) {
      sample.truth += key == kCountKey ? value / 250 : std::sin(key) / 2;
    }
    if (loss == LossType::kSquared) {
      sample.label = static_cast<float>(sample.truth) + uniform(random) - 0.5F;
    } else if (loss == LossType::kPoisson) {
      sample.label = static_cast<float>(std::poisson_distribution(std::exp(sample.truth))(random));
    } else {
      sample.label = uniform(random) < 1 / (1 + std::exp(-sample.truth)) ? 1 : 0;
    }
  }
  return samples;
}

ExampleBatch batch_of(std::span<const Sample> samples) {
  ExampleBatch batch;
  for (const Sample& sample : samples) {
    batch.features.keys.begin_example();
    for (const auto& [key, value] : sample.values) batch.features.keys.add(0, key, value);
    batch.examples.push_back({.time = {},
                              .keys_end = static_cast<std::uint32_t>(batch.features.keys.size()),
                              .label = sample.label,
                              .weight = sample.weight});
  }
  return batch;
}

std::unique_ptr<Model> new_model(LossType loss = LossType::kLogistic, bool bias = true) {
  Settings settings;
  settings.tables.resize(1);
  settings.model.loss = loss;
  settings.model.bias = bias;
  return make_model(settings);
}

// Returns the margin of each sample from before it was learned.
std::vector<float> learn(Model& model, std::span<const Sample> samples) {
  std::vector<Score> scores(samples.size());
  model.learn(batch_of(samples), std::vector<std::uint64_t>(samples.size()), scores);
  std::vector<float> margins(scores.size());
  std::ranges::transform(scores, margins.begin(), &Score::margin);
  return margins;
}

float margin_of(const Model& model, const Sample& sample) {
  Score score{};
  model.scorer()->score(batch_of({&sample, 1}), {&score, 1});
  return score.margin;
}

// The mean loss from `begin` on, less that of the truth.
double regret(LossType loss, const Samples& samples, std::size_t begin) {
  const std::vector<float> margins = learn(*new_model(loss), samples);
  double sum = 0;
  for (std::size_t i = begin; i < samples.size(); ++i) {
    sum += score(loss, margins[i], samples[i].label).loss -
           score(loss, samples[i].truth, samples[i].label).loss;
  }
  return sum / static_cast<double>(samples.size() - begin);
}

// docs/linear.md for the logistic loss, in double precision, and with each lane in the form of
// McMahan's Algorithm 1, which keeps z.
class Reference {
 public:
  double learn(Sample sample) {
    sample.values[~std::uint64_t{0}] = 1;
    std::map<std::uint64_t, double> scaled;
    for (const auto& [key, value] : sample.values) scaled[key] = scales_[key].apply(value);
    const double best = std::ranges::min(lanes_, {}, &Lane::loss).loss;
    double mixed = 0;
    double shares = 0;
    for (Lane& lane : lanes_) {
      const double excess = examples_ > 0 ? lane.loss / best - 1 : 0;
      const double share = std::pow(1 + 0.05 * examples_ * excess / 16, -16) / lane.rate;
      mixed += share * lane.learn(scaled, sample.label, sample.weight);
      shares += share;
    }
    examples_ = 0.9995 * examples_ + 1;
    return mixed / shares;
  }

 private:
  struct Scale {
    double scale = 1;
    double peak = 1;

    double apply(double value) {
      const double scaled = std::clamp(value / scale, -4.0, 4.0);
      const double wanted = std::abs(value) / 4;
      if (wanted > scale && peak > scale) scale = std::min(wanted, peak);
      peak = std::max({1.0, 0.999 * peak, std::min(wanted, 2 * scale)});
      if (2 * peak <= scale) scale = peak;
      return scaled;
    }
  };

  struct Lane {
    double rate;
    double loss = 0;
    std::map<std::uint64_t, double> z{};
    std::map<std::uint64_t, double> n{};

    double weight(std::uint64_t key) { return -z[key] * rate / (0.25 + std::sqrt(n[key])); }

    double learn(const std::map<std::uint64_t, double>& values, double label, double importance) {
      double margin = 0;
      for (const auto& [key, value] : values) margin += weight(key) * value;
      loss = 0.9995 * loss + importance * (std::log1p(std::exp(margin)) - label * margin);
      for (const auto& [key, value] : values) {
        const double g = importance * (1 / (1 + std::exp(-margin)) - label) * value;
        z[key] += g - (std::sqrt(n[key] + g * g) - std::sqrt(n[key])) / rate * weight(key);
        n[key] += g * g;
      }
      return margin;
    }
  };

  std::vector<Lane> lanes_{{0.05}, {0.2}, {0.8}, {3.2}};
  std::map<std::uint64_t, Scale> scales_;
  double examples_ = 0;
};

TEST(Lanes, AgreeWithAReference) {
  Samples samples = make_samples(3000);
  for (std::size_t i = 0; i < samples.size(); ++i) {
    samples[i].weight = static_cast<float>(1 + i % 3) / 2;
    if (i > 1500) samples[i].values[kCountKey] /= -10;
  }
  Reference reference;
  std::vector<double> expected;
  for (const Sample& sample : samples) expected.push_back(reference.learn(sample));
  EXPECT_THAT(learn(*new_model(), samples), Pointwise(FloatNear(2e-3), expected));
}

TEST(Lanes, GiveTheSameBitsOnEveryInstructionSet) {
  const Samples samples = make_samples(500);
  const std::vector<float> expected = learn(*new_model(), samples);
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    EXPECT_EQ(learn(*new_model(), samples), expected) << hwy::TargetName(target);
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(Lanes, PredictWhatTrainingWouldAndIgnoreBatchBoundaries) {
  for (const LossType loss : kLosses) {
    const Samples samples = make_samples(200, loss);
    const std::vector<float> expected = learn(*new_model(loss), samples);
    const auto model = new_model(loss);
    for (std::size_t i = 0; i < samples.size(); ++i) {
      ASSERT_EQ(margin_of(*model, samples[i]), expected[i]);
      ASSERT_EQ(learn(*model, {&samples[i], 1}).front(), expected[i]);
    }
  }
}

TEST(Lanes, ComeCloseToTheTruthUnderEveryLoss) {
  for (const LossType loss : kLosses) {
    EXPECT_LT(regret(loss, make_samples(20'000, loss), 16'000), 0.02) << static_cast<int>(loss);
  }
}

TEST(Lanes, CanDoWithoutABias) {
  const auto model = new_model(LossType::kLogistic, false);
  learn(*model, make_samples(100));
  EXPECT_EQ(margin_of(*model, {}), 0);
}

TEST(Lanes, LeadWithARateThatSuitsTheStream) {
  const auto leading_rate = [](auto label_of) {
    std::mt19937_64 random(1);
    Samples samples(4000);
    for (Sample& sample : samples) {
      const std::uint64_t key = random() % 500;
      sample = {.values = {{key, 1}}, .label = static_cast<float>(label_of(key, random()) % 2)};
    }
    const auto model = new_model();
    learn(*model, samples);
    Metrics metrics;
    model->report(metrics);
    return metrics.leading_rate;
  };
  EXPECT_EQ(leading_rate([](auto key, auto) { return key; }), 3.2);
  EXPECT_EQ(leading_rate([](auto, auto noise) { return noise; }), 0.05);
}

TEST(Lanes, DoNotDependOnTheUnitOfARegressionLabel) {
  const Samples samples = make_samples(2000, LossType::kSquared);
  const std::vector<float> expected = learn(*new_model(LossType::kSquared), samples);
  for (const float unit : {1e-6F, 1e9F}) {
    Samples scaled = samples;
    for (Sample& sample : scaled) sample.label *= unit;
    std::vector<float> margins = learn(*new_model(LossType::kSquared), scaled);
    for (float& margin : margins) margin /= unit;
    EXPECT_THAT(margins, Pointwise(FloatNear(0.01), expected));
  }
}

TEST(Lanes, LearnLargePoissonCountsWithoutOvershooting) {
  Samples samples = make_samples(4000, LossType::kPoisson);
  for (Sample& sample : samples) {
    for (std::uint64_t key = 100; key < 140; ++key) sample.values[key] = 1;
    sample.truth += 10;
    sample.label = static_cast<float>(std::exp(sample.truth));
  }
  const std::vector<float> margins = learn(*new_model(LossType::kPoisson), samples);
  EXPECT_LT(std::ranges::max(margins), std::ranges::max(samples, {}, &Sample::truth).truth + 0.01);
  double error = 0;
  for (std::size_t i = 3000; i < 4000; ++i) error += std::abs(margins[i] - samples[i].truth);
  EXPECT_LT(error / 1000, 0.2);
}

TEST(Lanes, ShrugOffAnOutlier) {
  for (const LossType loss : {LossType::kLogistic, LossType::kSquared, LossType::kPoisson}) {
    const Samples clean = make_samples(3000, loss);
    const double expected = regret(loss, clean, 2001);
    for (const std::size_t at : {0, 2000}) {
      Samples samples = clean;
      samples[at].values[kCountKey] = 1e12F;
      EXPECT_NEAR(regret(loss, samples, 2001), expected, 0.01) << static_cast<int>(loss);
    }
  }
}

TEST(Lanes, RecoverFromARunOfOutliers) {
  Samples samples = make_samples(14'000);
  for (std::size_t i = 1000; i < 1010; ++i) samples[i].values[kCountKey] = 1e12F;
  EXPECT_LT(regret(LossType::kLogistic, samples, 12'000), 0.03);
}

TEST(LaneMixer, KeepsItsChoiceAfterAnExampleThatAllLanesFail) {
  LaneMixer mixer;
  for (int i = 0; i < 5000; ++i) mixer.observe({2, 1, 2, 2});
  mixer.observe({1e20, 1e20, 1e20, 1e20});
  EXPECT_NEAR(mixer.mix({0, 1, 0, 0}), 1, 1e-3);
}

TEST(Lanes, IgnoreASampleWithoutWeight) {
  const auto model = new_model(LossType::kSquared);
  const Samples samples = make_samples(100, LossType::kSquared);
  learn(*model, samples);
  const float before = margin_of(*model, samples[0]);
  learn(*model, Samples(50, {.values = {{1, 1}}, .label = 1e9F, .weight = 0}));
  EXPECT_EQ(margin_of(*model, samples[0]), before);
}

TEST(Lanes, StayFiniteAtTheLimitsOfInput) {
  EXPECT_TRUE(rc::check([](std::uint64_t seed) {
    std::mt19937_64 random(seed);
    const auto pick = [&](const std::vector<float>& all) { return all[random() % all.size()]; };
    const LossType loss = kLosses[random() % kLosses.size()];
    std::vector<float> labels{0, 1};
    if (loss == LossType::kSquared) labels = {0, 1e-40F, 1, 1e15F, -1e15F};
    if (loss == LossType::kPoisson) labels = {0, 1e-40F, 1, 1e15F};
    Samples samples(200);
    for (Sample& sample : samples) {
      for (int i = 0; i < 3; ++i) sample.values[random() % 5] = pick({0, 1e-40F, 1, 1e15F, -1e15F});
      sample.label = pick(labels);
      sample.weight = pick({0, 1e-40F, 1, 1e6F});
    }
    const auto model = new_model(loss);
    const auto finite = [](const auto& values) {
      return std::ranges::all_of(values, [](auto value) { return std::isfinite(value); });
    };
    RC_ASSERT(finite(learn(*model, samples)));
    model->tables().for_each_row([&](TableId, std::uint64_t, float* row) {
      RC_ASSERT(finite(std::span(row, kNewLaneRow.size())));
    });
    for (const auto& tensor : model->save()) RC_ASSERT(std::visit(finite, tensor.second));
  }));
}

}  // namespace
}  // namespace freshet::testing
