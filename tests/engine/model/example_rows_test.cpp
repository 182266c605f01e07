#include <fmt/format.h>
#include <gmock/gmock.h>
#include <hwy/targets.h>

#include <limits>
#include <map>
#include <random>
#include <set>

#include "engine/model/model.h"
#include "tests/support/decoding.h"

namespace freshet::testing {
namespace {

constexpr std::uint32_t kFilter = 2;
constexpr std::uint64_t kLifetime = 40;
constexpr std::size_t kExamplesPerStep = 10;

// Its parameter is the optimizer.
class LinearRows : public ::testing::TestWithParam<const char*> {
 protected:
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }

  const Settings settings_ = settings_of(
      fmt::format("data_config {{ format: LIBSVM }} train_config {{ {} }} "
                  "model_config {{ ev_params {{ filter_freq: {} steps_to_live: {} }} }}",
                  GetParam(), kFilter, kLifetime));
};

// Examples of up to 200 keys, some frequent and many rare enough to make the map grow.
ExampleBatch make_examples(std::size_t count) {
  std::mt19937_64 random(1);
  ExampleBatch batch;
  while (batch.examples.size() < count) {
    std::set<std::uint64_t> keys;
    for (auto left = random() % 200; left > 0; --left)
      keys.insert(random() >> (40 + random() % 20));
    batch.features.keys.begin_example();
    for (const std::uint64_t key : keys) {
      *batch.features.keys.extend(1) = {key, 0.5F, 0, static_cast<std::uint16_t>(1 + key % 2)};
    }
    batch.examples.push_back({.time = {},
                              .keys_end = static_cast<std::uint32_t>(batch.features.keys.size()),
                              .label = static_cast<float>(random() % 2)});
  }
  return batch;
}

std::vector<float> learn(Model& model, const ExampleBatch& all, std::size_t at_once) {
  std::vector<float> margins;
  std::vector<Score> scores(at_once);
  std::vector<std::uint64_t> steps(at_once);
  for (std::size_t first = 0; first < all.examples.size(); first += at_once) {
    ExampleBatch batch;
    batch.append(all, first, first + at_once);
    for (std::size_t i = 0; i < at_once; ++i) steps[i] = (first + i) / kExamplesPerStep;
    model.learn(batch, steps, scores);
    for (const Score& score : scores) margins.push_back(score.margin);
  }
  return margins;
}

TEST_P(LinearRows, CountAndLearnAlikeInAnyBatchesOnEveryInstructionSet) {
  const ExampleBatch all = make_examples(1000);
  struct Life {
    std::uint32_t count = 0;
    std::uint64_t step = 0;
  };
  std::map<std::uint64_t, Life> lives;
  std::uint64_t step = 0;
  for (std::size_t i = 0; i < all.examples.size(); ++i) {
    step = i / kExamplesPerStep;
    for (const FeatureKey& key : all.keys_of(i)) {
      Life& life = lives[key.key];
      life = {(step - life.step > kLifetime ? 0 : life.count) + key.occurrences, step};
    }
  }
  ASSERT_GT(lives.size(), 30'000);

  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    SCOPED_TRACE(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    const auto model = make_model(settings_);
    // One example at a time leaves nothing to look ahead to.
    EXPECT_EQ(learn(*model, all, 500), learn(*make_model(settings_), all, 1));
    for (const auto& [key, life] : lives) {
      const std::uint32_t count = step - life.step > kLifetime ? 0 : life.count;
      ASSERT_EQ(model->tables().count(0, key), count) << key;
      ASSERT_EQ(model->tables().find(0, key) != nullptr, count >= kFilter) << key;
    }
  }
}

TEST_P(LinearRows, ACountStopsAtItsLimit) {
  constexpr std::uint32_t kLimit = std::numeric_limits<std::uint32_t>::max();
  const auto model = make_model(settings_);
  ExampleBatch batch;
  batch.features.keys.begin_example();
  batch.features.keys.add(0, 7);
  batch.examples.push_back({.time = {}, .keys_end = 1});
  const std::vector<float> row(model->tables().row_floats().front(), 1);
  model->tables().restore(0, 7, kLimit - 1, 0, row.data());
  for (int i = 0; i < 3; ++i) {
    learn(*model, batch, 1);
    EXPECT_EQ(model->tables().count(0, 7), kLimit);
  }
}

INSTANTIATE_TEST_SUITE_P(Optimizers, LinearRows,
                         ::testing::Values("",
                                           "optimizer_config { ftrl_optimizer { learning_rate {"
                                           " constant_learning_rate { learning_rate: 0.1 } } } }"));

}  // namespace
}  // namespace freshet::testing
