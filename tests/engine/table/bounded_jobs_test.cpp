// Whole jobs under each way to bound a table.

#include <fmt/format.h>

#include "freshet/error.h"
#include "tests/job/job_fixture.h"
#include "tests/support/config_parts.h"

namespace freshet::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

struct Named {
  const char* name;
  const char* text;
};

void PrintTo(const Named& named, std::ostream* out) { *out << named.name; }

const std::string kData = click_data("batch_size: 50") + R"(
stream_config { time_field: "time" step_secs: 60 }
feature_config {
  features { input_names: "user" embedding_dim: 8 }
  features { input_names: "tags" feature_type: TagFeature embedding_dim: 8 }
}
model_config { ev_params { filter_freq: 2 steps_to_live: 20 } }
)";

constexpr std::array kModels{Named{"SelfTuning", "model_config { model_class: 'Linear' }"},
                             Named{"Ftrl", R"(model_config { model_class: "Linear" }
      train_config { optimizer_config { ftrl_optimizer {
        learning_rate { constant_learning_rate { learning_rate: 0.1 } } } } })"},
                             Named{"Sdca", R"(model_config { model_class: "Linear" }
      train_config { optimizer_config { sdca_optimizer { l2_reg: 2 window_examples: 150 } } })"},
                             Named{"Fm", R"(model_config {
        model_class: "FM" fm {}
        feature_groups { group_name: "wide" wide_deep: WIDE feature_names: ["user", "tags"] }
        feature_groups { group_name: "deep" feature_names: ["user", "tags"] }
      }
      train_config { optimizer_config { adagrad_optimizer {
        learning_rate { constant_learning_rate { learning_rate: 0.1 } } } } })"}};

std::string ev_params(std::string_view fields) {
  return fmt::format("model_config {{ ev_params {{ {} }} }}", fields);
}

class BoundedJobs : public JobFixture, public ::testing::WithParamInterface<Named> {
 protected:
  BoundedJobs() { config_text_ = kData + GetParam().text; }

  // Trains on one thread. Then does so on two, with many checkpoints and a stop after `stop_at`
  // records, and expects the same model.
  Metrics train_both_ways(const std::string& more, std::size_t stop_at) {
    model_ = fmt::format("whole{}", ++others_);
    Metrics metrics = train(to_csv(clicks_), more, 1);
    const std::string expected = bits();
    model_ = fmt::format("broken{}", others_);
    const std::string saving = more + " train_config { save_checkpoints_steps: 10 }";
    if (stop_at > 0) {
      Job job = Job::open(config(saving + " data_config { max_batch_wait_secs: 0 }"), options(2));
      job.start();
      for (std::size_t i = 0; i < stop_at; ++i) job.push(clicks_[i].csv());
      job.stop();
    }
    train(to_csv(clicks_, stop_at), saving, 2);
    EXPECT_TRUE(bits() == expected);
    return metrics;
  }

  Metrics train_unbounded() { return train(to_csv(clicks_)); }

  std::vector<Click> clicks_ = make_clicks(2000);
};

INSTANTIATE_TEST_SUITE_P(Models, BoundedJobs, ::testing::ValuesIn(kModels),
                         ::testing::PrintToStringParamName());

TEST_P(BoundedJobs, KeepToTheirCapacity) {
  const Metrics metrics = train_both_ways(ev_params("max_capacity: 9 init_capacity: 9"), 777);
  EXPECT_EQ(metrics.keys + metrics.waiting_keys, 2 * 9);
}

TEST_P(BoundedJobs, KeepToTheirMemoryLimit) {
  clicks_.resize(1000);
  for (std::size_t i = 0; i < 30 * clicks_.size(); ++i)
    clicks_[i / 30].tags.push_back(std::to_string(i));
  const Metrics metrics = train_both_ways("train_config { memory_limit_mb: 1 }", 777);
  EXPECT_LE(metrics.keys + metrics.waiting_keys, (3 << 18) / 37);
  EXPECT_GT(metrics.keys + metrics.waiting_keys, (3 << 18) / 100);
}

TEST_P(BoundedJobs, LetSmallIdleWeightsFade) {
  const Metrics unbounded = train_unbounded();
  const Metrics metrics =
      train_both_ways(ev_params("l2_weight_threshold: 0.002 l2_idle_steps: 2"), 777);
  EXPECT_LT(metrics.keys, unbounded.keys);
  const Metrics capped = train_both_ways(
      ev_params("l2_weight_threshold: 0.002 l2_idle_steps: 1 max_capacity: 60"), 777);
  EXPECT_LT(capped.keys, metrics.keys);
}

TEST_P(BoundedJobs, CountWaitingKeysInABloomFilter) {
  const Metrics unbounded = train_unbounded();
  const Metrics metrics =
      train_both_ways(ev_params("bloom_filter { max_element_size: 5000 }"), 777);
  EXPECT_GT(unbounded.waiting_keys, 0);
  EXPECT_EQ(metrics.waiting_keys, 0);
  EXPECT_NEAR(metrics.loss, unbounded.loss, 0.005);
}

using BoundsInConfigs = JobFixture;

TEST_F(BoundsInConfigs, AreRefusedByNameIfTheyMakeNoSense) {
  for (const auto [name, text] :
       {Named{"l2_idle_steps", "l2_idle_steps: 5"},
        {"l2_idle_steps", "l2_weight_threshold: 1 l2_idle_steps: 0"},
        {"l2_idle_steps", "l2_weight_threshold: 1 l2_idle_steps: 20"},
        {"l2_weight_threshold", "l2_weight_threshold: nan"},
        {"bloom_filter", "filter_freq: 1 bloom_filter { max_element_size: 9 }"},
        {"max_element_size", "bloom_filter {}"},
        {"false_positive_probability",
         "bloom_filter { max_element_size: 9 false_positive_probability: 1 }"}}) {
    const std::string more = ev_params(text);
    EXPECT_THAT([&] { train("", more); }, ThrowsMessage<ConfigError>(HasSubstr(name)));
  }
}

}  // namespace
}  // namespace freshet::testing
