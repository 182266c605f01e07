#include "engine/config/load_settings.h"

#include <fmt/format.h>
#include <google/protobuf/text_format.h>

#include "engine/config/sections.h"

namespace freshet {
namespace {

void inline_vocabulary(const ConfigDocument& document, proto::FeatureConfig& feature) {
  if (feature.vocab_list().empty() && !feature.vocab_file().empty() &&
      feature.hash_bucket_size() == 0) {
    for (const std::string& entry : document.vocabulary_file(feature.vocab_file())) {
      feature.add_vocab_list(entry);
    }
  }
  feature.clear_vocab_file();
}

std::string stored_text(const ConfigDocument& document) {
  proto::Config config = document.config();
  config.clear_train_input();
  config.clear_eval_input();
  config.clear_rejected_output();
  config.clear_model_dir();
  if (config.has_train_config()) config.mutable_train_config()->clear_fine_tune_checkpoint();
  if (config.train_config().incr_save_config().has_kafka()) {
    // Followers need the server and the topic. Any property may be a secret.
    auto& kafka = *config.mutable_train_config()->mutable_incr_save_config()->mutable_kafka();
    kafka.clear_config_global();
    kafka.clear_config_topic();
    kafka.clear_consumer();
  }
  for (auto& feature : *config.mutable_feature_configs()) inline_vocabulary(document, feature);
  if (config.has_feature_config()) {
    for (auto& feature : *config.mutable_feature_config()->mutable_features()) {
      inline_vocabulary(document, feature);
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
  if (config.has_kafka_eval_input()) {
    settings.eval_kafka = read_kafka(document, config.kafka_eval_input());
  }
  settings.rejected_path = config.rejected_output_path();
  if (config.has_kafka_rejected_output()) {
    settings.rejected_kafka = read_kafka(document, config.kafka_rejected_output());
    document.require(!same_topic(settings.kafka, settings.rejected_kafka),
                     {config.kafka_rejected_output(), "topic"}, "is also the input");
  }
  read_data(document, settings);
  read_loss(document, settings);
  const std::vector<FeatureOrigin> origins = read_features(document, settings);
  read_stream(document, settings);
  if (scope == ConfigScope::kWhole) {
    read_model(document, origins, settings);
    read_training(document, settings);
    read_eval(document, settings);
    settings.stored_text = stored_text(document);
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
