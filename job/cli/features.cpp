#include <fmt/format.h>

#include "engine/config/load_settings.h"
#include "engine/pipeline/tally.h"
#include "engine/support/json_text.h"
#include "job/cli/commands.h"
#include "job/cli/console.h"
#include "job/scoring.h"
#include "sinks/output_file.h"

namespace freshet::cli {
namespace {

// Prints a line of JSON for each record. Each feature has a table of its own, by which its keys
// are told apart.
class FeaturePrinter {
 public:
  explicit FeaturePrinter(const Settings& settings) : columns_(settings.features.size()) {
    for (const FeatureSettings& feature : settings.features) {
      columns_[feature.table].name = printable_json(feature.name);
    }
  }

  void print(const ExampleBatch& batch) {
    const std::span<const FeatureKey> keys = batch.features.keys.all();
    auto example = batch.examples.begin();
    auto rejected = batch.rejected.begin();
    std::size_t begin = 0;
    for (std::size_t record = batch.first_record; record < batch.end_record; ++record) {
      if (rejected != batch.rejected.end() && rejected->record == record) {
        out_.write(fmt::format("{{\"rejected\": {}}}\n", printable_json(rejected++->cause)));
      } else {
        print(example->label, keys.subspan(begin, example->keys_end - begin));
        begin = example++->keys_end;
      }
    }
  }

  void flush() { out_.flush(); }

 private:
  struct Column {
    std::string name;
    std::vector<std::int64_t> keys;
    std::vector<float> weights;
  };

  void print(float label, std::span<const FeatureKey> keys) {
    for (const FeatureKey& key : keys) {
      columns_[key.table].keys.push_back(static_cast<std::int64_t>(key.key));
      columns_[key.table].weights.push_back(key.value);
    }
    out_.write(fmt::format(R"({{"label": {}, "features": {{)", label));
    for (Column& column : columns_) {
      out_.write(fmt::format(R"({0}{1}: {{"keys": [{2}{3}{2}], "weights": [{4}]}})",
                             &column == columns_.data() ? "" : ", ", column.name,
                             column.keys.empty() ? "" : "\"", fmt::join(column.keys, R"(", ")"),
                             fmt::join(column.weights, ", ")));
      column.keys.clear();
      column.weights.clear();
    }
    out_.write("}}\n");
  }

  std::vector<Column> columns_;
  OutputFile out_{"-", OutputFile::Mode::kAppend};
};

}  // namespace

void features(const Arguments& arguments) {
  const Config config = with_overrides(Config::from_file(arguments.config), arguments);
  Settings settings = load_settings(config.layers(), ConfigScope::kFeatures);
  for (const std::string& notice : settings.notices) log(LogLevel::kInfo, notice);
  if (settings.features.size() > kMaxTables) throw Error("there are too many features to show");
  settings.tables.resize(settings.features.size());
  for (std::size_t i = 0; i < settings.features.size(); ++i) {
    settings.features[i].table = static_cast<TableId>(i);
  }
  settings.data.max_rejected_share = 1;  // Showing rejections is part of the job.

  const Logger logger = log;
  Progress progress;
  Tally tally(settings, progress, logger, {});
  FeaturePrinter printer(settings);
  decode_files(
      settings, arguments.input,
      {.decode{.repeats = Plan::Repeats::kKeep, .header = settings.data.header},
       .threads = arguments.threads},
      logger,
      [&](const RecordBatch& records, const ExampleBatch& batch) {
        tally.count_rejections(records, batch);
        printer.print(batch);
      },
      [&] { printer.flush(); });
}

}  // namespace freshet::cli
