#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "engine/config/settings.h"

namespace freshet::testing {

// Adds `model_config { model_class: "Linear" }` and validates.
Settings settings_of(const std::string& config);

// The message of the Error that the call throws, or "no error".
std::string error_of(const std::function<void()>& call);

// What one record turns into, with repeated keys kept apart.
struct Decoded {
  float label = 0;
  float weight = 0;
  std::int64_t time_ms = 0;
  std::vector<std::int64_t> keys;
  std::vector<float> values;
  std::string rejection;

  bool operator==(const Decoded&) const = default;
};

Decoded decode(const Settings& settings, std::string_view record, std::string_view header = "");

}  // namespace freshet::testing
