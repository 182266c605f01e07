#pragma once

// The parts of load_settings(). Each reads one section of the config into `settings`.

#include <string>
#include <vector>

#include "engine/config/config_document.h"
#include "engine/config/settings.h"

namespace freshet {

// What is known of a feature besides its settings.
struct FeatureOrigin {
  const proto::FeatureConfig* config;
  bool shared;  // Whether another has its embedding_name.
};

void read_data(const ConfigDocument& document, Settings& settings);
// Needs the data section. Gives each feature a table, as a Linear model has them.
std::vector<FeatureOrigin> read_features(const ConfigDocument& document, Settings& settings);
void read_loss(const ConfigDocument& document, Settings& settings);
// These need the features and the loss.
void read_model(const ConfigDocument& document, std::span<const FeatureOrigin> origins,
                Settings& settings);
void read_network(const ConfigDocument& document, std::span<const FeatureOrigin> origins,
                  Settings& settings);
// Replaces the tables. Needs the architecture and the optimizers.
void read_embeddings(const ConfigDocument& document, std::span<const FeatureOrigin> origins,
                     std::size_t wide_width, Settings& settings);
OptimizerSettings read_optimizer(const ConfigDocument& document, const proto::Optimizer& optimizer);
void read_training(const ConfigDocument& document, Settings& settings);
// Needs the data section and the loss.
void read_eval(const ConfigDocument& document, Settings& settings);
// Needs the tables.
void read_stream(const ConfigDocument& document, Settings& settings);
KafkaSettings read_kafka(const ConfigDocument& document, const proto::KafkaServer& kafka);
KafkaSettings read_kafka(const ConfigDocument& document,
                         const proto::IncrementalSave::Kafka& kafka);

// One feature, reading these columns. Leaves its name and table to the caller.
FeatureSettings read_feature(const ConfigDocument& document, const proto::FeatureConfig& config,
                             std::vector<FieldId> inputs, Settings& settings);

// `extremes` allows max and min in place of sqrtn.
Combiner read_combiner(const ConfigDocument& document, const proto::FeatureConfig& config,
                       bool extremes);

// EasyRec's name for the column of a feature that shares no table.
std::string column_name(const FeatureSettings& feature);

// "tf.nn.relu" is "relu".
std::string_view without_tensorflow_prefix(std::string_view name);

// The names that a range such as F[1-3] stands for. Any other name stands for itself.
std::vector<std::string> expand_range(const ConfigDocument& document, const ConfigField& field,
                                      const std::string& name);

// Fails unless `name` is one of the input fields.
FieldId find_field(const ConfigDocument& document, const ConfigField& field,
                   const DataSettings& data, const std::string& name);

}  // namespace freshet
