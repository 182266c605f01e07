#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace freshet {

using Json = nlohmann::ordered_json;

// NaN becomes null, and bytes that are not UTF-8 become U+FFFD.
inline std::string to_text(const Json& json, int indent = -1) {
  return json.dump(indent, ' ', false, Json::error_handler_t::replace);
}

}  // namespace freshet
