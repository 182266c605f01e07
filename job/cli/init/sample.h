#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "engine/config/settings.h"

namespace freshet::cli {

struct SampleColumn {
  std::string name;                // Empty if a config could not name it.
  std::vector<std::string> cells;  // By row. The items of a JSON array are joined with '|'.
  bool has_arrays = false;
};

// The start of a file, in columns. For libsvm and VW the label is the only one.
struct Sample {
  RecordFormat format = RecordFormat::kCsv;
  char separator = ',';
  std::string header;  // Empty if the file has none.
  std::vector<SampleColumn> columns;
  std::size_t label = 0;

  [[nodiscard]] bool decimal_comma() const { return separator == ';'; }
};

// `label` is a column's name, or its number from 1. Throws ConfigError if there is no such column,
// and Error if the file has no records.
Sample read_sample(const std::string& patterns, const std::string& label);

}  // namespace freshet::cli
