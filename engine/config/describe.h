#pragma once

#include <array>
#include <string>
#include <string_view>

#include "engine/config/settings.h"

namespace freshet {

// In the order of Normalizer.
inline constexpr std::array<std::string_view, 9> kNormalizerNames{
    "identity", "log1p", "signed_log1p", "log", "sqrt", "square", "abs", "tanh", "sigmoid"};

// The keys that a feature can give. Features may share a table where this agrees.
std::string describe_keys(const FeatureSettings& feature);

// All that decides what a feature's keys and weights mean. A model can go on where this agrees.
std::string describe_feature(const FeatureSettings& feature, const DataSettings& data);

std::string_view describe_format(RecordFormat format);
std::string_view describe_loss(LossType loss);
std::string describe_step(const Settings& settings);
std::string describe_optimizer(const ModelSettings& model);

// What a job with these settings will do, for people.
std::string describe_settings(const Settings& settings);

}  // namespace freshet
