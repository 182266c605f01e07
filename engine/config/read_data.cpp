#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "engine/config/sections.h"
#include "engine/formats/csv_header.h"
#include "engine/support/numbers.h"
#include "engine/support/text.h"

namespace freshet {
namespace {

constexpr std::int64_t kMaxRangeNames = 100'000;
constexpr std::int64_t kDayMs = 86'400'000;
constexpr double kMaxSpanSecs = 1e12;

FieldType field_type(proto::DataConfig::FieldType type) {
  switch (type) {
    case proto::DataConfig::INT32:
      return FieldType::kInt32;
    case proto::DataConfig::INT64:
      return FieldType::kInt64;
    case proto::DataConfig::FLOAT:
      return FieldType::kFloat;
    case proto::DataConfig::DOUBLE:
      return FieldType::kDouble;
    case proto::DataConfig::STRING:
      break;
  }
  return FieldType::kString;
}

void read_fields(const ConfigDocument& document, DataSettings& data) {
  const proto::DataConfig& config = document.config().data_config();
  document.require(!config.input_fields().empty(), {config, "input_fields"},
                   "is missing; data_config must list the columns of a record");
  std::set<std::string> seen;
  for (const proto::DataConfig::Field& field : config.input_fields()) {
    const ConfigField name_field{field, "input_name"};
    document.require(!field.input_name().empty(), name_field, "is missing");
    const FieldType type = field_type(field.input_type());
    const std::string& fallback = field.default_val();
    if (!fallback.empty() && type != FieldType::kString) {
      const bool valid =
          is_integer(type) ? parse_integer(fallback).has_value() : parse_real(fallback).has_value();
      document.require(valid, {field, "default_val"},
                       fmt::format("{} does not fit the column's type", quote(fallback)));
    }
    for (std::string& name : config.auto_expand_input_fields()
                                 ? expand_range(document, name_field, field.input_name())
                                 : std::vector{field.input_name()}) {
      document.require(seen.insert(name).second, name_field,
                       fmt::format("{} is declared twice", quote(name)));
      data.fields.push_back({std::move(name), type, fallback});
    }
  }
}

void read_label(const ConfigDocument& document, DataSettings& data) {
  const proto::DataConfig& config = document.config().data_config();
  const proto::ModelConfig& model = document.config().model_config();
  const ConfigField labels{config, "label_fields"};
  document.require(!config.label_fields().empty(), labels, "is missing; name the label's column");
  const std::string& name = model.has_label_name() ? model.label_name() : config.label_fields(0);
  document.require(std::ranges::count(config.label_fields(), name) != 0, {model, "label_name"},
                   "is not one of label_fields");
  data.label = find_field(document, labels, data, name);
}

void read_classes(const ConfigDocument& document, DataSettings& data) {
  const proto::DataConfig& config = document.config().data_config();
  if (config.has_positive_label()) data.positive_label = config.positive_label();
  if (config.has_negative_label()) {
    document.require(data.positive_label.has_value(), {config, "negative_label"},
                     "needs positive_label");
    data.negative_label = config.negative_label();
  }
}

// `header` is one whole line, or a name at a time.
std::string header_line(const ConfigDocument& document, char separator) {
  const proto::DataConfig& config = document.config().data_config();
  if (config.header_size() == 1) return config.header(0);
  std::string line;
  for (const std::string& name : config.header()) {
    if (!line.empty()) line += separator;
    line += '"';
    for (const char c : name) line.append(c == '"' ? 2 : 1, c);
    line += '"';
  }
  return line;
}

std::int64_t read_span_ms(const ConfigDocument& document, const ConfigField& field, double secs) {
  document.require(secs >= 0.001 && secs <= kMaxSpanSecs, field, "must be from 0.001 to 1e12");
  return std::llround(secs * 1000);
}

// A quarter of the shortest lifetime, so that no single jump of the clock can empty a table.
std::int64_t default_max_gap_ms(const Settings& settings) {
  double shortest = 0;
  for (const TableSettings& table : settings.tables) {
    const auto steps = static_cast<double>(table.steps_to_live);
    if (steps != 0 && (shortest == 0 || steps < shortest)) shortest = steps;
  }
  if (shortest == 0) return kDayMs;
  const double gap_ms = std::max(shortest / 4, 1.0) * static_cast<double>(settings.stream.step_ms);
  return std::llround(std::min(gap_ms, kMaxSpanSecs * 1000));
}

}  // namespace

std::vector<std::string> expand_range(const ConfigDocument& document, const ConfigField& field,
                                      const std::string& name) {
  const std::size_t open =
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_");
  if (open == 0 || open == std::string::npos || name[open] != '[') return {name};
  const std::size_t dash = name.find('-', open);
  const std::size_t close = name.find(']', dash);
  if (close == std::string::npos) return {name};
  const auto first = parse_integer(name.substr(open + 1, dash - open - 1));
  const auto last = parse_integer(name.substr(dash + 1, close - dash - 1));
  if (!first || !last) return {name};

  const auto require = [&](bool condition, std::string_view problem) {
    document.require(condition, field, fmt::format("the range {} {}", quote(name), problem));
  };
  require(close + 1 == name.size(), "has text after its bracket");
  require(*first <= *last, "runs backwards");
  require(*last - *first < kMaxRangeNames, fmt::format("has over {} names", kMaxRangeNames));
  std::vector<std::string> names;
  for (std::int64_t i = 0; i <= *last - *first; ++i) {
    names.push_back(fmt::format("{}{}", name.substr(0, open), *first + i));
  }
  return names;
}

FieldId find_field(const ConfigDocument& document, const ConfigField& field,
                   const DataSettings& data, const std::string& name) {
  const auto found = std::ranges::find(data.fields, name, &FieldSettings::name);
  if (found == data.fields.end()) {
    const bool ranges = std::ranges::any_of(
        data.fields, [](const FieldSettings& other) { return other.name.ends_with(']'); });
    document.fail(field,
                  fmt::format("{} is not in data_config.input_fields{}", quote(name),
                              ranges ? " (ranges need auto_expand_input_fields: true)" : ""));
  }
  return static_cast<FieldId>(found - data.fields.begin());
}

void read_data(const ConfigDocument& document, Settings& settings) {
  const proto::DataConfig& config = document.config().data_config();
  DataSettings& data = settings.data;
  const bool tfrecords =
      config.input_type() == proto::DataConfig::TFRecordInput && !config.has_format();
  data.format = tfrecords ? RecordFormat::kTfExample : static_cast<RecordFormat>(config.format());
  data.registry_prefix = config.schema_registry_prefix();
  if (names_its_features(data.format)) {
    document.require(config.input_fields().empty() && !config.has_sample_weight(),
                     {config, "format"},
                     "names its own features; remove input_fields and sample_weight");
    data.fields = {{"label"}, {"importance"}, {"features", FieldType::kString, "", true}};
    if (data.format == RecordFormat::kVw) data.weight = kSparseWeight;
  } else {
    read_fields(document, data);
    read_label(document, data);
  }
  read_classes(document, data);
  if (config.has_sample_weight()) {
    data.weight = find_field(document, {config, "sample_weight"}, data, config.sample_weight());
  }
  if (config.has_example_id_field()) {
    data.example_id =
        find_field(document, {config, "example_id_field"}, data, config.example_id_field());
    document.require(!is_real(data.fields[*data.example_id].type), {config, "example_id_field"},
                     "must be a STRING or integer column");
  }

  const std::string& separator = config.separator();
  document.require(separator.size() == 1 && separator.find_first_of("\"\r\n") == std::string::npos,
                   {config, "separator"}, "must be one byte, and not a quote or a line break");
  data.separator = separator.front();
  if (data.format == RecordFormat::kCsv) {
    data.with_header = config.with_header();
    data.header = header_line(document, data.separator);
  }
  const std::string problem = match_header(data.header, data, Purpose::kLearn).problem;
  document.require(problem.empty(), {config, "header"}, problem);

  data.batch_size = config.batch_size();
  document.require(data.batch_size > 0, {config, "batch_size"}, "must be at least 1");
  data.max_batch_wait_secs =
      document.within({config, "max_batch_wait_secs"}, config.max_batch_wait_secs(), 0, 1e9);
  data.num_epochs = config.num_epochs();
  data.max_rejected_share = config.max_rejected_share();
  document.require(data.max_rejected_share >= 0 && data.max_rejected_share <= 1,
                   {config, "max_rejected_share"}, "must be from 0 to 1");
}

void read_stream(const ConfigDocument& document, Settings& settings) {
  const proto::StreamConfig& config = document.config().stream_config();
  StreamSettings& stream = settings.stream;
  std::optional<FieldId> time;
  if (config.has_time_field()) {
    time = find_field(document, {config, "time_field"}, settings.data, config.time_field());
  }
  if (!config.has_step_secs()) {
    if (time) {
      settings.notices.push_back(
          document.describe({config, "time_field"}, "has no effect without step_secs"));
    }
    return;
  }
  settings.data.time = time;
  stream.unit_ms = config.time_unit() == proto::StreamConfig::SECONDS ? 1000 : 1;
  if (config.date_order() != proto::StreamConfig::UNKNOWN_ORDER) {
    stream.date_order = config.date_order() == proto::StreamConfig::DAY_FIRST
                            ? DateOrder::kDayFirst
                            : DateOrder::kMonthFirst;
  }
  stream.step_ms = read_span_ms(document, {config, "step_secs"}, config.step_secs());
  stream.max_gap_ms = config.has_max_gap_secs()
                          ? read_span_ms(document, {config, "max_gap_secs"}, config.max_gap_secs())
                          : default_max_gap_ms(settings);
}

}  // namespace freshet
