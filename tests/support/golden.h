#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

#include "tests/support/files.h"

namespace freshet::testing {

using Json = nlohmann::json;

inline Json read_golden(std::string_view name) { return Json::parse(read_file(golden_path(name))); }

inline std::uint64_t as_unsigned(const Json& text) { return std::stoull(text.get<std::string>()); }
inline std::int64_t as_signed(const Json& text) { return std::stoll(text.get<std::string>()); }

// Values that JSON cannot hold are the strings "inf", "-inf" and "nan".
inline float as_float(const Json& value) {
  return value.is_string() ? std::stof(value.get<std::string>()) : value.get<float>();
}

inline std::string from_hex(const Json& text) {
  const auto hex = text.get<std::string>();
  std::string bytes;
  for (std::size_t i = 0; i < hex.size(); i += 2) {
    bytes += static_cast<char>(std::stoi(hex.substr(i, 2), nullptr, 16));
  }
  return bytes;
}

}  // namespace freshet::testing
