#pragma once

#include <array>
#include <string>

#include "freshet/config.h"
#include "tests/support/config_parts.h"

namespace freshet::testing {

// One of each kind of learner, for the rows of make_clicks().
inline constexpr std::array kModels{
    R"(model_config { model_class: "Linear" ev_params { filter_freq: 2 steps_to_live: 5 } })",
    R"(model_config { model_class: "Linear" }
       train_config { optimizer_config { ftrl_optimizer {
         learning_rate { constant_learning_rate { learning_rate: 0.1 } } } } })",
    R"(model_config { model_class: "Linear" }
       train_config { optimizer_config { sdca_optimizer { l2_reg: 2 } } })",
    R"(model_config {
         model_class: "DeepFM"
         feature_groups { group_name: "wide" wide_deep: WIDE feature_names: ["user", "tags"] }
         feature_groups { group_name: "deep" feature_names: ["user", "tags"] }
         deepfm { dnn { hidden_units: [8] } }
       }
       train_config { optimizer_config { adagrad_optimizer {
         learning_rate { constant_learning_rate { learning_rate: 0.1 } } } } })",
};

inline Config click_model(const char* model, const std::string& model_dir) {
  const std::string data = click_data("batch_size: 100 max_batch_wait_secs: 0") + R"(
    feature_config {
      features { input_names: "user" embedding_dim: 4 }
      features { input_names: "tags" feature_type: TagFeature embedding_dim: 4 }
    })";
  return Config::from_text(data + model).set_model_dir(model_dir);
}

inline std::string kafka_input(const std::string& servers, const std::string& topic) {
  return "kafka_train_input { server: '" + servers + "' topic: '" + topic + "' }";
}

}  // namespace freshet::testing
