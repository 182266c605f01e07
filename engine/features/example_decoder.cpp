#include "engine/features/example_decoder.h"

#include <algorithm>

#include "engine/features/field_reader.h"
#include "engine/formats/registry_prefix.h"
#include "engine/support/numbers.h"
#include "engine/support/text.h"
#include "freshet/sdca.h"

namespace freshet {
namespace {

constexpr float kMaxSampleWeight = 1e6F;

}  // namespace

ExampleDecoder::ExampleDecoder(const Settings& settings, DecodeOptions options)
    : settings_(settings),
      options_(std::move(options)),
      format_(make_format(settings.data, options_.purpose)),
      plan_(settings, options_.repeats, options_.skipped_features),
      row_(settings.data.fields.size()),
      label_(settings.data, settings.data.label) {
  const DataSettings& data = settings.data;
  for (const FieldId field : fields_in_use(data, options_.purpose)) {
    if (!data.fields[field].default_value.empty()) defaulted_.push_back(field);
  }
  if (data.weight) weight_.emplace(data, *data.weight);
  if (data.example_id && options_.purpose == Purpose::kLearn) id_.emplace(data, *data.example_id);
  if (options_.purpose == Purpose::kEvaluate) {
    for (const FieldId field : data.metric_groups) groups_.emplace_back(data, field);
  }
}

void ExampleDecoder::decode(const RecordBatch& records, std::size_t first, ExampleBatch& out,
                            std::size_t enough_keys) {
  out.reset(first);
  if (first < records.size())
    format_->use_header(records.header().empty() ? options_.header : records.header());
  while (out.end_record < records.size() && out.features.keys.size() < enough_keys) {
    const std::size_t record = out.end_record;
    add_example(records.info(record).time_ms, out, [&] {
      if (records.unreadable(record)) reject("{}", records.bytes(record));
      std::string_view bytes = records.bytes(record);
      if (looks_prefixed(bytes, settings_.data))
        bytes = without_registry_prefix(bytes, settings_.data);
      format_->read(bytes, row_);
    });
  }
}

void ExampleDecoder::add(FieldReader& reader, Fields fields, ExampleBatch& out) {
  add_example(0, out, [&] { reader.read(fields, row_); });
}

template <class ReadRow>
void ExampleDecoder::add_example(std::int64_t source_time_ms, ExampleBatch& out, ReadRow read_row) {
  Example& example = out.examples.emplace_back();
  claim_ahead(&example, 1);
  example.time.ms = source_time_ms;
  example.record = static_cast<std::uint32_t>(out.end_record++);
  KeyBuffer& keys = out.features.keys;
  const std::size_t keys_begin = keys.size();
  keys.begin_example();
  try {
    read_row();
    const DataSettings& data = settings_.data;
    for (const FieldId field : defaulted_) {
      if (row_.cells[field].empty()) row_.cells[field] = Cell(data.fields[field].default_value);
    }
    if (needs_labels(options_.purpose)) {
      example.label = label();
      if (weight_) example.weight = weight(*weight_);
      if (data.time) {
        const std::string_view text = Column(data, *data.time).single(row_);
        example.time = parse_time(text, settings_.stream, row_.decimal_comma);
        if (example.time.fault != RecordTime::Fault::kNone && out.faulty_time.empty()) {
          out.faulty_time = text;
        }
      }
    }
    plan_.run(row_, out.features);
    keys.end_example();
    for (Column& column : groups_) out.groups.push_back(group(column));
    if (id_) out.ids.push_back(example_id());
    example.keys_end = static_cast<std::uint32_t>(keys.size());
  } catch (const BadRecord& fault) {
    keys.truncate(keys_begin);
    out.rejected.push_back({example.record, fault.what()});
    out.examples.pop_back();
    out.groups.resize(out.examples.size() * groups_.size());
  }
}

float ExampleDecoder::label() const {
  std::string_view text = label_.single(row_);
  const DataSettings& data = settings_.data;
  const auto digit = static_cast<unsigned char>(text.size() == 1 ? text[0] - '0' : 2);
  if (digit <= 1 && !data.positive_label) return digit;

  text = trim(text);
  if (data.positive_label && equal_ignoring_case(text, *data.positive_label)) return 1;
  if (data.negative_label && equal_ignoring_case(text, *data.negative_label)) return 0;
  if (means_missing(text)) {
    text = data.fields[data.label].default_value;
    if (text.empty()) reject("{}: the label is missing", data.fields[data.label].name);
  }
  if (data.positive_label || is_classification(settings_.model.loss)) return class_label(text);
  const auto value = label_.real<float>(text, row_);
  if (!is_usable_value(value)) label_.reject(text, "is not finite, or is beyond 1e15");
  if (value < 0 && settings_.model.loss == LossType::kPoisson) {
    label_.reject(text, "is negative, which POISSON_LOSS does not take");
  }
  return value;
}

float ExampleDecoder::class_label(std::string_view text) const {
  const DataSettings& data = settings_.data;
  if (data.positive_label) {
    if (equal_ignoring_case(text, *data.positive_label)) return 1;
    if (!data.negative_label || equal_ignoring_case(text, *data.negative_label)) return 0;
    label_.reject(text, "is neither positive_label nor negative_label");
  }
  if (const auto value = parse_real<float>(text, row_.decimal_comma)) {
    if (*value > 0 && *value < 1 && is_hinge(settings_.model.loss)) {
      label_.reject(text, "is between the classes, which a hinge loss does not take");
    }
    if (*value == -1 || (*value >= 0 && *value <= 1)) return std::max(*value, 0.0F);
    label_.reject(text, "is not a class label; for other numbers set loss_type: L2_LOSS");
  }
  if (equal_ignoring_case(text, "true")) return 1;
  if (equal_ignoring_case(text, "false")) return 0;
  label_.reject(text, equal_ignoring_case(text, data.fields[data.label].name)
                          ? "is a header; set data_config.with_header, or leave it out"
                          : "is not 0/1, -1/+1 or true/false; set data_config.positive_label");
}

ExampleId ExampleDecoder::example_id() {
  if (means_missing(id_->single(row_))) return kNoExampleId;
  return sdca_fprint(id_->hashed_text(row_, -1));
}

std::uint64_t ExampleDecoder::group(Column& column) const {
  return fingerprint(is_real(column.type()) ? column.single(row_) : column.hashed_text(row_, -1));
}

float ExampleDecoder::weight(const Column& column) const {
  const auto value = column.real<float>(row_);
  if (std::isnan(value) || value < 0 || value > kMaxSampleWeight) {
    column.reject(column.single(row_), "is not a sample weight from 0 to 1e6");
  }
  return value;
}

}  // namespace freshet
