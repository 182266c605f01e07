#pragma once

#include <span>
#include <string>

#include "engine/config/settings.h"
#include "freshet/config.h"

namespace freshet {

using ConfigText = Config::Layer;

enum class ConfigScope {
  kWhole,
  kFeatures,  // Enough to turn records into keys. The model and its training go unchecked.
};

// Merges the layers in order and validates the result. Throws ConfigError with the line and field.
Settings load_settings(std::span<const ConfigText> layers, ConfigScope scope = ConfigScope::kWhole);

// Any text as a string literal of a config.
std::string config_string(std::string_view text);

}  // namespace freshet
