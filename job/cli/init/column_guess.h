#pragma once

#include <optional>
#include <string>
#include <vector>

#include "job/cli/init/sample.h"

namespace freshet::cli {

// The strings are pieces of config text.

struct LabelGuess {
  bool regression = false;
  std::string settings;                      // For data_config.
  std::vector<std::optional<double>> value;  // By row.
};

struct ColumnGuess {
  std::string field;    // For input_fields, besides the name.
  std::string feature;  // For its feature, besides the name.
  std::string why_not;  // If the feature is better left out.
  std::string stream;   // For stream_config, if this column could be the time.
  bool is_row_id = false;
};

// Throws ConfigError if the column cannot be a label.
LabelGuess guess_label(const Sample& sample);
ColumnGuess guess_column(const Sample& sample, const SampleColumn& column, const LabelGuess& label);

}  // namespace freshet::cli
