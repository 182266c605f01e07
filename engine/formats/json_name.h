#pragma once

#include <simdjson.h>

#include <string_view>

namespace freshet {

// The name of a field, in a document that has no escapes. It is read in place, with no copy.
inline std::string_view plain_name(simdjson::ondemand::field& field) {
  const char* begin = field.key().raw();
  const char* end = begin;
  while (*end != '"') ++end;
  return {begin, end};
}

}  // namespace freshet
