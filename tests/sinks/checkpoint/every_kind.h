#pragma once

#include <fmt/format.h>

#include <array>
#include <filesystem>
#include <ostream>
#include <string>

#include "tests/job/job_fixture.h"
#include "tests/support/config_parts.h"

namespace freshet::testing {

// A kind of model for the rows of make_clicks(), with a filter and a lifetime.
struct Kind {
  const char* name;
  const char* model;
  const char* optimizer;

  [[nodiscard]] std::string config() const {
    return click_data("batch_size: 48 max_batch_wait_secs: 0") + fmt::format(R"(
      stream_config {{ time_field: "time" step_secs: 60 }}
      feature_config {{
        features {{ input_names: "user" embedding_dim: 4 }}
        features {{ input_names: "tags" feature_type: TagFeature embedding_dim: 4 }}
        features {{ input_names: "price" feature_type: RawFeature }}
      }}
      model_config {{ ev_params {{ filter_freq: 2 steps_to_live: 20 }} {} }}
      train_config {{ {} }})",
                                                                             model, optimizer);
  }

  friend std::ostream& operator<<(std::ostream& out, const Kind& kind) { return out << kind.name; }
};

inline constexpr const char* kLinear = "model_class: 'Linear'";
inline constexpr Kind kLanes{"lanes", kLinear, ""};
inline constexpr Kind kFtrl{"ftrl", kLinear, R"(optimizer_config { ftrl_optimizer {
    learning_rate { constant_learning_rate { learning_rate: 0.125 } } l1_reg: 0.0625 } })"};
inline constexpr Kind kSdca{"sdca", kLinear, R"(optimizer_config { sdca_optimizer {
    l2_reg: 0.125 window_examples: 100 on_expiry: FORGET } })"};
inline constexpr Kind kNetwork{"network", R"(model_class: "WideAndDeep"
    wide_and_deep { wide_output_dim: 1 dnn { hidden_units: 4 dropout_ratio: 0.1 } }
    feature_groups { group_name: "wide" wide_deep: WIDE feature_names: ["user", "tags"] }
    feature_groups { group_name: "deep" feature_names: ["user", "price"] })",
                               R"(optimizer_config { adam_optimizer {
    learning_rate { constant_learning_rate { learning_rate: 0.125 } } } })"};
inline constexpr std::array kKinds{kLanes, kFtrl, kSdca, kNetwork};

// Deltas that are written only when they are asked for.
inline constexpr const char* kDeltas =
    "train_config { save_checkpoints_secs: 1e6 incr_save_config { sparse_save_secs: 1e6 } }";

// For jobs that are pushed clicks, whose positions count from 1.
class PushFixture : public JobFixture {
 protected:
  explicit PushFixture(const Kind& kind = kFtrl) { config_text_ = kind.config(); }

  Job start(const std::string& more = "") {
    Job job = Job::open(config(kDeltas).merge(more), options(1));
    pushed_ = job.durable_position().value_or(0);
    job.start();
    return job;
  }

  void push_until(Job& job, std::int64_t end) {
    for (; pushed_ < end; ++pushed_) job.push(clicks_.at(pushed_).csv(), {.position = pushed_ + 1});
  }

  void save_at(Job& job, std::initializer_list<std::int64_t> ends) {
    for (const std::int64_t end : ends) {
      push_until(job, end);
      job.checkpoint();
    }
  }

  // Trains the model of that name on to `end`, with no save on the way, and returns its bits.
  std::string bits_at(std::string model, std::int64_t end, const std::string& more = "") {
    const std::string own = std::exchange(model_, std::move(model));
    const std::int64_t pushed = pushed_;
    Job job = start(more);
    push_until(job, end);
    job.stop();
    pushed_ = pushed;
    return model_bits(dir_ / std::exchange(model_, own));
  }

  // What a kill would leave now, as a model of that name.
  void copy_model(const std::string& name) const {
    std::filesystem::remove_all(dir_ / name);
    std::filesystem::copy(dir_ / model_, dir_ / name);
  }

  std::vector<Click> clicks_ = make_clicks(4000);
  std::int64_t pushed_ = 0;
};

class KindFixture : public PushFixture, public ::testing::WithParamInterface<Kind> {
 protected:
  KindFixture() : PushFixture(GetParam()) {}
};

}  // namespace freshet::testing
