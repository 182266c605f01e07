#include "job/inputs.h"

#include <fmt/format.h>

#include <limits>

#include "engine/formats/csv_header.h"
#include "engine/support/text.h"
#include "freshet/error.h"
#include "sources/file/file_source.h"
#include "sources/kafka/kafka_source.h"

namespace freshet {
namespace {

// Blames the line that comes closest to being the header.
[[noreturn]] void fail_header(std::span<const std::string_view> lines, const DataSettings& data,
                              Purpose purpose) {
  std::size_t closest = 0;
  CsvLayout best;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    if (lines[i].empty()) continue;
    CsvLayout layout = match_header(lines[i], data, purpose);
    if (best.problem.empty() || layout.names_found > best.names_found) {
      best = std::move(layout);
      closest = i;
    }
  }
  throw Error(fmt::format("with_header is set, but line {}, {}, {}", closest + 1,
                          quote(lines[closest]), best.problem.empty() ? "is blank" : best.problem));
}

LineOptions csv_lines(const DataSettings& data, Purpose purpose) {
  LineOptions options;
  options.csv = match_header(data.header, data, purpose).dialect;
  // When predicting, a row of empty cells is a record like any other.
  options.skip_bare_separators = needs_labels(purpose);
  if (!data.with_header) return options;
  options.find_header = [&data, purpose](std::span<const std::string_view> lines,
                                         bool final) -> std::optional<CsvDialect> {
    if (!lines.back().empty()) {
      const CsvLayout layout = match_header(lines.back(), data, purpose);
      if (layout.problem.empty()) return layout.dialect;
    }
    if (final) fail_header(lines, data, purpose);
    return std::nullopt;
  };
  return options;
}

std::uint64_t file_passes(const Settings& settings) {
  if (settings.data.num_epochs > 0) return settings.data.num_epochs;
  return settings.train.num_steps > 0 ? std::numeric_limits<std::uint64_t>::max() : 1;
}

}  // namespace

std::unique_ptr<Source> make_file_input(const DataSettings& data, const std::string& patterns,
                                        Purpose purpose, std::uint64_t passes) {
  if (data.format == RecordFormat::kTfExample) {
    return make_file_source({patterns, passes, make_tfrecord_framer});
  }
  LineOptions lines;
  if (data.format == RecordFormat::kCsv) lines = csv_lines(data, purpose);
  if (data.format == RecordFormat::kLibsvm) lines.comment = std::string("#");
  return make_file_source({patterns, passes, [lines] { return make_line_framer(lines); }});
}

std::unique_ptr<Source> make_kafka_input(const KafkaSettings& kafka, bool until_end, Shard shard) {
  return make_kafka_source({kafka, shard, until_end});
}

std::unique_ptr<Source> make_training_input(const Settings& settings, bool until_end, Shard shard) {
  if (settings.kafka) return make_kafka_input(*settings.kafka, until_end, shard);
  if (settings.input_path.empty()) return nullptr;
  return make_file_input(settings.data, settings.input_path, Purpose::kLearn,
                         file_passes(settings));
}

}  // namespace freshet
