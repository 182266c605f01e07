#include "freshet/config.h"

#include "engine/config/describe.h"
#include "engine/config/load_settings.h"
#include "engine/support/text.h"
#include "sources/kafka/kafka_producer.h"
#include "sources/kafka/kafka_source.h"

namespace freshet {

Config Config::from_file(const std::string& path) { return from_text(read_text_file(path), path); }

Config Config::from_text(std::string text, std::string name) {
  Config config;
  config.merge(std::move(text), std::move(name));
  return config;
}

Config& Config::merge(std::string text, std::string name) {
  layers_.push_back({std::move(name), std::move(text)});
  return *this;
}

Config& Config::set_model_dir(std::string_view path) {
  return merge("model_dir: " + config_string(path));
}

Config& Config::set_input(std::string_view paths) {
  return merge("train_input_path: " + config_string(paths));
}

std::string Config::describe() const {
  const Settings settings = load_settings(layers_);
  for (const auto& kafka : {settings.kafka, settings.eval_kafka}) {
    if (kafka) check_kafka_options({*kafka});
  }
  for (const auto& kafka : {settings.rejected_kafka, settings.delta_kafka}) {
    if (kafka) KafkaProducer::check(kafka->servers, kafka->properties);
  }
  std::string text = describe_settings(settings);
  for (const std::string& notice : settings.notices) text += "notice: " + notice + "\n";
  return text;
}

}  // namespace freshet
