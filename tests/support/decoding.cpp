#include "tests/support/decoding.h"

#include "engine/config/load_settings.h"
#include "engine/features/example_decoder.h"
#include "freshet/error.h"

namespace freshet::testing {

Settings settings_of(const std::string& config) {
  return load_settings(
      Config::from_text(config + "\nmodel_config { model_class: 'Linear' }").layers());
}

std::string error_of(const std::function<void()>& call) {
  try {
    call();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

Decoded decode(const Settings& settings, std::string_view record, std::string_view header) {
  RecordBatch records;
  records.add(record);
  records.set_header(header);
  ExampleBatch batch;
  ExampleDecoder(settings, {.repeats = Plan::Repeats::kKeep, .header = settings.data.header})
      .decode(records, 0, batch);
  Decoded decoded;
  if (batch.examples.empty()) {
    decoded.rejection = batch.rejected.at(0).cause;
    return decoded;
  }
  decoded.label = batch.examples[0].label;
  decoded.weight = batch.examples[0].weight;
  decoded.time_ms = batch.examples[0].time.ms;
  for (const FeatureKey& key : batch.features.keys.all()) {
    decoded.keys.push_back(static_cast<std::int64_t>(key.key));
    decoded.values.push_back(key.value);
  }
  return decoded;
}

}  // namespace freshet::testing
