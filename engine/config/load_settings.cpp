#include "engine/config/load_settings.h"

#include <fmt/format.h>
#include <google/protobuf/text_format.h>

#include <cmath>

#include "engine/config/sections.h"
#include "engine/config/vocabulary.h"

namespace freshet {
namespace {

constexpr double kDefaultSaveSecs = 60;
constexpr double kMaxSaveSecs = 1e9;

// Suits click data with ids and small numbers: alpha 0.1, beta 1, lambda2 1.
constexpr FtrlParams kDefaultFtrl{.rate = 0.1F, .l2 = 5.5F, .initial_accumulator = 0};

FtrlParams read_ftrl(const ConfigDocument& document, const proto::FtrlOptimizer& ftrl) {
  const auto within = [&](const ConfigField& field, float value, float low, float high) {
    document.require(value >= low && value <= high, field,
                     fmt::format("must be from {:g} to {:g}, not {:g}", low, high, value));
    return value;
  };
  constexpr float kMax = 1e12F;
  document.require(ftrl.learning_rate().has_constant_learning_rate(), {ftrl, "learning_rate"},
                   "write learning_rate { constant_learning_rate { learning_rate: 0.1 } }");
  const auto& constant = ftrl.learning_rate().constant_learning_rate();
  FtrlParams params;
  params.rate = within({constant, "learning_rate"}, constant.learning_rate(), 1 / kMax, kMax);
  params.power = -within({ftrl, "learning_rate_power"}, ftrl.learning_rate_power(), -kMax, 0);
  params.l1 = within({ftrl, "l1_reg"}, ftrl.l1_reg(), 0, kMax);
  params.l2 = within({ftrl, "l2_reg"}, ftrl.l2_reg(), 0, kMax) +
              within({ftrl, "beta"}, ftrl.beta(), 0, kMax) / (2 * params.rate);
  params.l2_shrinkage = within({ftrl, "l2_shrinkage_reg"}, ftrl.l2_shrinkage_reg(), 0, kMax);
  params.initial_accumulator =
      within({ftrl, "initial_accumulator_value"}, ftrl.initial_accumulator_value(), 0, kMax);
  return params;
}

void read_loss(const ConfigDocument& document, Settings& settings) {
  const proto::ModelConfig& model = document.config().model_config();
  switch (model.loss_type()) {
    case proto::ModelConfig::BINARY_CROSS_ENTROPY_LOSS:
      document.require(!document.config().data_config().has_sample_weight(), {model, "loss_type"},
                       "ignores sample_weight; CLASSIFICATION is the weighted form");
      [[fallthrough]];
    case proto::ModelConfig::CLASSIFICATION:
      settings.model.loss = LossType::kLogistic;
      break;
    case proto::ModelConfig::L2_LOSS:
      settings.model.loss = LossType::kSquared;
      break;
    case proto::ModelConfig::SIGMOID_L2_LOSS:
      settings.model.loss = LossType::kSigmoidSquared;
      break;
  }
}

void read_training(const ConfigDocument& document, Settings& settings) {
  const proto::TrainConfig& train = document.config().train_config();
  settings.model.bias = document.config().model_config().linear().bias();
  settings.model.ftrl = kDefaultFtrl;
  if (!train.optimizer_config().empty()) {
    document.require(train.optimizer_config_size() == 1, {train, "optimizer_config"},
                     "a Linear model has one optimizer");
    const proto::Optimizer& optimizer = train.optimizer_config(0);
    document.require(optimizer.has_ftrl_optimizer(), {optimizer}, "names no optimizer");
    settings.model.ftrl = read_ftrl(document, optimizer.ftrl_optimizer());
  }

  settings.train = {.num_steps = train.num_steps(),
                    .save_steps = train.save_checkpoints_steps(),
                    .save_secs = train.save_checkpoints_secs(),
                    .keep_checkpoints = train.keep_checkpoint_max()};
  const ConfigField save_secs{train, "save_checkpoints_secs"};
  document.require(settings.train.save_secs >= 0 && settings.train.save_secs <= kMaxSaveSecs,
                   save_secs, "must be a positive number of seconds");
  document.require(settings.train.save_steps == 0 || settings.train.save_secs == 0, save_secs,
                   "cannot be set together with save_checkpoints_steps");
  if (settings.train.save_steps == 0 && settings.train.save_secs == 0) {
    settings.train.save_secs = kDefaultSaveSecs;
  }
}

void inline_vocabulary(proto::FeatureConfig& feature) {
  if (feature.vocab_list().empty() && !feature.vocab_file().empty() &&
      feature.hash_bucket_size() == 0) {
    for (std::string& entry : read_vocabulary_file(feature.vocab_file())) {
      feature.add_vocab_list(std::move(entry));
    }
  }
  feature.clear_vocab_file();
}

std::string stored_text(proto::Config config) {
  config.clear_train_input();
  config.clear_eval_input();
  config.clear_rejected_output();
  config.clear_model_dir();
  for (auto& feature : *config.mutable_feature_configs()) inline_vocabulary(feature);
  if (config.has_feature_config()) {
    for (auto& feature : *config.mutable_feature_config()->mutable_features()) {
      inline_vocabulary(feature);
    }
  }
  std::string text;
  google::protobuf::TextFormat::Printer printer;
  printer.SetUseShortRepeatedPrimitives(true);
  printer.PrintToString(config, &text);
  return text;
}

}  // namespace

Settings load_settings(std::span<const ConfigText> layers, ConfigScope scope) {
  const ConfigDocument document(layers);
  const proto::Config& config = document.config();
  Settings settings;
  if (scope == ConfigScope::kWhole) {
    const proto::ModelConfig& model = config.model_config();
    document.require(model.model_class() == "Linear", {model, "model_class"},
                     model.has_model_class()
                         ? "is not supported; the one model class is \"Linear\""
                         : "is missing; write model_config { model_class: \"Linear\" }");
    if (const auto ignored = document.check_support(); !ignored.empty()) {
      settings.notices.push_back(
          fmt::format("these fields have no effect: {}", fmt::join(ignored, ", ")));
    }
  }

  settings.model_dir = config.model_dir();
  settings.input_path = config.train_input_path();
  settings.eval_path = config.eval_input_path();
  if (config.has_kafka_train_input()) {
    settings.kafka = read_kafka(document, config.kafka_train_input());
  }
  settings.rejected_path = config.rejected_output_path();
  if (config.has_kafka_rejected_output()) {
    settings.rejected_kafka = read_kafka(document, config.kafka_rejected_output());
    document.require(!settings.kafka ||
                         settings.kafka->servers != settings.rejected_kafka->servers ||
                         settings.kafka->topic != settings.rejected_kafka->topic,
                     {config.kafka_rejected_output(), "topic"}, "is also the input");
  }
  read_data(document, settings);
  read_loss(document, settings);
  read_features(document, settings);
  read_stream(document, settings);
  if (scope == ConfigScope::kWhole) {
    read_training(document, settings);
    settings.stored_text = stored_text(config);
  }
  return settings;
}

std::string config_string(std::string_view text) {
  std::string literal = "\"";
  for (const char c : text) {
    if (c == '\t') {
      literal += "\\t";
    } else if (static_cast<unsigned char>(c) < ' ') {
      literal += fmt::format("\\{:03o}", static_cast<int>(c));
    } else {
      literal.append(c == '"' || c == '\\' ? 1 : 0, '\\') += c;
    }
  }
  return literal + '"';
}

}  // namespace freshet
