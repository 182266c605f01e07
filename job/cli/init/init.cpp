#include <fmt/format.h>

#include <algorithm>

#include "engine/config/describe.h"
#include "engine/config/load_settings.h"
#include "freshet/error.h"
#include "job/cli/commands.h"
#include "job/cli/console.h"
#include "job/cli/init/column_guess.h"
#include "job/http/printable.h"

namespace freshet::cli {
namespace {

// Collects the sections that have something for each column.
class ColumnText {
 public:
  void add_label(const std::string& name) { declare(name, ""); }

  void add(const std::string& name, const ColumnGuess& guess, bool keep_anyway) {
    declare(name, guess.field);
    const std::string literal = config_string(name);
    if (guess.is_row_id && !keep_anyway) {
      features += fmt::format("  # {} is a row id: no value repeats.\n", literal);
    } else if (!guess.stream.empty() && stream.empty()) {
      stream = guess.stream;
    } else if (!guess.why_not.empty() && !keep_anyway) {
      features += fmt::format("  # {}.\n  # features {{ input_names: {} {} }}\n", guess.why_not,
                              literal, guess.feature);
    } else {
      features += fmt::format("  features {{ input_names: {} {} }}\n", literal, guess.feature);
      has_feature = true;
    }
  }

  std::string fields;
  std::string features;
  std::string stream;
  bool has_feature = false;

 private:
  void declare(const std::string& name, const std::string& more) {
    fields += fmt::format("  input_fields {{ input_name: {}{} }}\n", config_string(name), more);
  }
};

ColumnText describe_columns(const Sample& sample, const LabelGuess& label) {
  // If nothing else is left, a doubtful feature is better than none.
  for (const bool keep_anyway : {false, true}) {
    ColumnText text;
    for (std::size_t i = 0; i < sample.columns.size(); ++i) {
      const SampleColumn& column = sample.columns[i];
      if (i == sample.label) {
        text.add_label(column.name);
      } else if (!column.name.empty()) {
        text.add(column.name, guess_column(sample, column, label), keep_anyway);
      }
    }
    if (text.has_feature) return text;
  }
  throw Error("the file has no column to learn from besides the label");
}

std::string describe_data(const Sample& sample) {
  std::string text;
  if (sample.format != RecordFormat::kCsv)
    text += fmt::format("  format: {}\n", describe_format(sample.format));
  if (sample.separator != ',')
    text += fmt::format("  separator: {}\n", config_string({&sample.separator, 1}));
  if (!sample.header.empty()) {
    text += "  with_header: true\n";
    text +=
        "  # The columns of records that come without a header line: from Kafka, a host or HTTP.\n";
    text += "  header: " + config_string(sample.header) + "\n";
  }
  return text;
}

}  // namespace

void init(const Arguments& arguments) {
  const Sample sample = read_sample(arguments.input, arguments.label);
  const LabelGuess label = guess_label(sample);
  const SampleColumn& label_column = sample.columns[sample.label];

  std::string text =
      fmt::format("# A first config, guessed from {} records. `freshet check` explains it.\n",
                  label_column.cells.size());
  text += "model_dir: \"model\"\n";
  if (arguments.input != "-") text += "train_input_path: " + config_string(arguments.input) + "\n";
  text += "\ndata_config {\n" + describe_data(sample) + label.settings;
  std::string lifetime = "steps_to_live: 1000000";
  if (names_its_features(sample.format)) {
    text += "}\n";
  } else {
    const ColumnText columns = describe_columns(sample, label);
    text += fmt::format("  label_fields: {}\n{}}}\n\nfeature_config {{\n{}}}\n",
                        config_string(label_column.name), columns.fields, columns.features);
    if (!columns.stream.empty()) {
      text += fmt::format(
          "\n# A step is a day of stream time.\nstream_config {{ {} step_secs: 86400 }}\n",
          columns.stream);
      lifetime = "steps_to_live: 30";
    }
  }
  text += "\nmodel_config {\n  model_class: \"Linear\"\n";
  if (label.regression)
    text += "  loss_type: L2_LOSS  # The label is a number, not one of two classes.\n";
  text +=
      "  # To bound memory on a stream, admit a key on its third sighting and forget idle ones:\n";
  text += fmt::format("  # ev_params {{ filter_freq: 3 {} }}\n}}\n", lifetime);
  load_settings(Config::from_text(text, "the guessed config").layers());
  print(printable(text, "\n"));  // In a config's strings, its escapes read as the same bytes.
}

}  // namespace freshet::cli
