#pragma once

// The parts of load_settings(). Each reads one section of the config into `settings`.

#include <string>
#include <vector>

#include "engine/config/config_document.h"
#include "engine/config/settings.h"

namespace freshet {

void read_data(const ConfigDocument& document, Settings& settings);
// Needs the data section.
void read_features(const ConfigDocument& document, Settings& settings);
void read_loss(const ConfigDocument& document, Settings& settings);
// Needs the data section and the loss.
void read_training(const ConfigDocument& document, Settings& settings);
// Needs the tables.
void read_stream(const ConfigDocument& document, Settings& settings);
KafkaSettings read_kafka(const ConfigDocument& document, const proto::KafkaServer& kafka);

// One feature, reading these columns. Leaves its name and table to the caller.
FeatureSettings read_feature(const ConfigDocument& document, const proto::FeatureConfig& config,
                             std::vector<FieldId> inputs, Settings& settings);

// The names that a range such as F[1-3] stands for. Any other name stands for itself.
std::vector<std::string> expand_range(const ConfigDocument& document, const ConfigField& field,
                                      const std::string& name);

// Fails unless `name` is one of the input fields.
FieldId find_field(const ConfigDocument& document, const ConfigField& field,
                   const DataSettings& data, const std::string& name);

}  // namespace freshet
