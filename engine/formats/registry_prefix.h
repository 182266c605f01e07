#pragma once

#include <string_view>

#include "engine/config/settings.h"

namespace freshet {

// No record of any format starts with these bytes, which open a schema-registry prefix, unless
// they are its separator.
inline bool looks_prefixed(std::string_view record, const DataSettings& data) {
  return !record.empty() && (record[0] == 0 || record[0] == 1) && record[0] != data.separator;
}

// Takes Confluent's prefix off a record that looks_prefixed(). Throws BadRecord if the prefix is
// faulty, or if the config does not expect one.
std::string_view without_registry_prefix(std::string_view record, const DataSettings& data);

}  // namespace freshet
