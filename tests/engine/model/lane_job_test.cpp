// The FTRL that tunes itself in whole jobs: restarts, pinning and predictors.

#include <fmt/format.h>

#include <cmath>
#include <thread>

#include "sinks/checkpoint/checkpoint.h"
#include "tests/job/job_fixture.h"

namespace freshet::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

std::string ftrl(double rate) {
  return fmt::format(
      "train_config {{ optimizer_config {{ ftrl_optimizer {{ l1_reg: 0.5 l2_reg: 2 beta: 1 "
      "learning_rate {{ constant_learning_rate {{ learning_rate: {} }} }} }} }} }}",
      rate);
}

std::string sdca(std::string_view on_expiry) {
  return fmt::format("train_config {{ optimizer_config {{ sdca_optimizer {{ on_expiry: {} }} }} }}",
                     on_expiry);
}

std::vector<Click> priced_clicks(std::size_t count, double price_factor) {
  std::vector<Click> clicks = make_clicks(count);
  for (Click& click : clicks) click.price *= price_factor;
  return clicks;
}

class LaneJob : public JobFixture {
 protected:
  LaneJob() { config_text_.erase(config_text_.find("train_config")); }

  // The saved rows by table and key, and the bias.
  [[nodiscard]] std::map<std::string, std::vector<float>> saved_rows() const {
    const Checkpoint checkpoint = Checkpoint::require_latest(dir_ / model_);
    const Manifest& manifest = checkpoint.manifest();
    const RowLayout& layout = manifest.tables.front().layout;
    const std::size_t floats = layout.floats();
    std::map<std::string, std::vector<float>> rows;
    for (const StoredTable& table : manifest.tables) {
      const EvPart part = checkpoint.read_part(table, 0);
      for (std::size_t i = 0; i < part.admitted.keys.size(); ++i) {
        const float* row = &part.rows[i * floats];
        rows[fmt::format("{} {}", table.name(), part.admitted.keys[i])].assign(row, row + floats);
      }
    }
    for (const RowLayout::Variable& variable : layout.variables()) {
      std::ranges::copy(tensor_of<float>(manifest.tensors, "linear_bias" + variable.suffix),
                        std::back_inserter(rows["bias"]));
    }
    return rows;
  }
};
using ThreadedLaneJob = LaneJob;

TEST_F(ThreadedLaneJob, GivesTheSameBitsWithAnyThreadsCheckpointsAndRestarts) {
  const std::vector<Click> clicks = priced_clicks(6000, 1000);
  for (const char* loss : {"CLASSIFICATION", "L2_LOSS", "POISSON_LOSS"}) {
    model_ = loss;
    const std::string more = fmt::format("model_config {{ loss_type: {} }}", loss);
    const std::string expected = bits_after(to_csv(clicks), more, 1);
    train(to_csv(clicks, 0, 7), more, 2);
    train(to_csv(clicks, 0, 4001), more + "train_config { save_checkpoints_steps: 1 }", 4);
    train(to_csv(clicks), more, 2);
    EXPECT_TRUE(bits() == expected) << loss;
  }
}

TEST_F(ThreadedLaneJob, PredictsWhileItTrains) {
  const std::vector<Click> clicks = priced_clicks(20'000, 1000);
  Job job = Job::open(config("model_config { loss_type: POISSON_LOSS }"), options());
  job.start();
  std::jthread reader([&, predictor = job.predictor()](const std::stop_token& stop) mutable {
    for (std::size_t i = 0; !stop.stop_requested(); ++i) {
      const float mean = predictor.predict(clicks[i % clicks.size()].csv());
      ASSERT_TRUE(mean > 0 && mean < 2.001) << mean;
    }
  });
  for (const Click& click : clicks) job.push(click.csv());
  job.stop();
  const std::string record = clicks.back().csv();
  EXPECT_EQ(job.predictor().predict(record), Predictor::open(dir_ / model_).predict(record));
}

TEST_F(LaneJob, PinningKeepsTheWeightsOfOneLane) {
  const std::vector<Click> clicks = priced_clicks(4000, 10);
  const Metrics tuned = train(to_csv(clicks, 0, 3000));
  const auto lanes = saved_rows();
  const Metrics pinned = train("", ftrl(0.2));
  EXPECT_THAT(log_, HasSubstr("the lane with rate 0.2 is pinned"));
  EXPECT_TRUE(std::isnan(pinned.leading_rate));
  EXPECT_EQ(pinned.waiting_keys, tuned.waiting_keys);

  const auto rows = saved_rows();
  ASSERT_EQ(rows.size(), tuned.keys + 1);
  int scaled_keys = 0;
  for (const auto& [key, row] : rows) {
    const double scale = lanes.at(key).at(8);
    scaled_keys += scale > 1 ? 1 : 0;
    ASSERT_EQ(row.size(), 3);
    EXPECT_FLOAT_EQ(row[0], lanes.at(key)[1] / scale);
    EXPECT_FLOAT_EQ(row[1], 0.1 + lanes.at(key)[5] * std::pow(scale, 4));
    // FTRL derives its next weight from z and n, so they must stand for this one.
    const double shrunk = row[2] - std::clamp(row[2], -0.5F, 0.5F);
    EXPECT_NEAR(-shrunk / ((1 + std::sqrt(row[1])) / 0.2 + 2 * 2), row[0], 1e-6);
  }
  EXPECT_EQ(scaled_keys, 1);
  EXPECT_NEAR(train(to_csv(clicks, 3000), ftrl(0.2)).loss, tuned.loss, 0.01);
}

TEST_F(LaneJob, RefusesToPinARateThatNoLaneHas) {
  train(to_csv(make_clicks(100)));
  EXPECT_THAT(error_of([&] { train("", ftrl(0.1)); }), HasSubstr("0.05, 0.2, 0.8, 3.2"));
}

TEST_F(LaneJob, RefusesToPinWhatDependsOnLargeValues) {
  train(to_csv(priced_clicks(500, 1000)));
  const std::string saved = bits();
  EXPECT_THAT([&] { train("", ftrl(0.05)); },
              ::testing::ThrowsMessage<ConfigError>(
                  AllOf(HasSubstr("feature \"price\""), HasSubstr("logarithms"))));
  EXPECT_TRUE(bits() == saved);
}

TEST_F(LaneJob, RefusesToPinWhatDependsOnLargeLabels) {
  const std::string squared = "model_config { loss_type: L2_LOSS }";
  train("5000,1,u,,1,1\n", squared);
  EXPECT_THAT(error_of([&] { train("", squared + ftrl(0.05)); }), HasSubstr("label, 5000"));
}

TEST_F(LaneJob, RefusesOtherChangesOfOptimizer) {
  const std::string rows = to_csv(make_clicks(100));
  train(rows);
  EXPECT_THAT(error_of([&] { train(rows, sdca("KEEP")); }),
              HasSubstr("was FTRL that tunes itself and is now SDCA"));
  train(rows, ftrl(0.8));
  EXPECT_THAT(error_of([&] { train(rows); }),
              AllOf(HasSubstr("was FTRL (rate 0.8"), HasSubstr("now FTRL that tunes itself")));
}

TEST_F(LaneJob, LetsSdcaStopForgettingButNotStart) {
  const std::string rows = to_csv(make_clicks(100));
  train(rows, sdca("FORGET"));
  train(rows, sdca("KEEP"));
  EXPECT_THAT(error_of([&] { train(rows, sdca("FORGET")); }),
              HasSubstr("on_expiry was KEEP and is now FORGET"));
}

}  // namespace
}  // namespace freshet::testing
