#include "job/inputs.h"

#include <fmt/format.h>

#include "engine/formats/csv_header.h"
#include "engine/support/text.h"
#include "freshet/error.h"
#include "sinks/checkpoint/warm_start.h"
#include "sources/file/file_source.h"
#include "sources/kafka/bookmark.h"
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

Positions inherited_positions(const WarmStart& start, const std::string& topic) {
  Positions positions;
  if (const Progress* progress = start.progress()) {
    for (const auto& [stream, position] : progress->positions) {
      if (kafka::stream_partition(topic, stream)) positions[stream] = position;
    }
    return positions;
  }
  for (const auto& [partition, offset] : start.easyrec_offsets()) {
    positions[kafka::stream_name(topic, partition)].offset = offset;
  }
  return positions;
}

}  // namespace freshet
