#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "engine/config/settings.h"

namespace freshet {

// In the order of Normalizer.
inline constexpr std::array<std::string_view, 9> kNormalizerNames{
    "identity", "log1p", "signed_log1p", "log", "sqrt", "square", "abs", "tanh", "sigmoid"};

// In the order of Activation.
inline constexpr std::array<std::string_view, 10> kActivationNames{
    "linear", "relu", "leaky_relu", "tanh", "sigmoid", "elu", "selu", "gelu", "swish", "dice"};
// In the order of Group.
inline constexpr std::array<std::string_view, kGroups> kGroupNames{"wide", "deep", "fm"};
// In the order of Architecture.
inline constexpr std::array<std::string_view, 4> kArchitectureNames{"Linear", "FM", "WideAndDeep",
                                                                    "DeepFM"};

// The keys that a feature can give. Features may share a table where this agrees.
std::string describe_keys(const FeatureSettings& feature);

// All that decides what a feature's keys and weights mean. A model can go on where this agrees.
std::string describe_feature(const FeatureSettings& feature, const DataSettings& data);

std::string_view describe_format(RecordFormat format);
std::string_view describe_loss(LossType loss);
// All that decides the shapes of a model's variables, and what they mean, but its features.
std::string describe_model(const ModelSettings& model);
// A phrase for each of the table's ev_params.
std::vector<std::string> describe_bounds(const TableSettings& table);
std::string describe_step(const Settings& settings);
std::string describe_optimizer(const ModelSettings& model);
// What a feature gives to the groups of a network. Empty for any other model.
std::string describe_embeddings(const Settings& settings, std::size_t feature);

// What a job with these settings will do, for people.
std::string describe_settings(const Settings& settings);

}  // namespace freshet
