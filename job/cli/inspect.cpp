#include <fmt/format.h>

#include <algorithm>

#include "engine/support/json_text.h"
#include "job/cli/commands.h"
#include "job/cli/console.h"
#include "sinks/checkpoint/checkpoint.h"
#include "sinks/output_file.h"

namespace freshet::cli {
namespace {

Json overview(const Checkpoint& checkpoint) {
  const Manifest& manifest = checkpoint.manifest();
  const Progress& progress = manifest.progress;
  Metrics quality;
  progress.quality.report(load_settings(checkpoint.config().layers()).model.loss, quality);

  Json tables = Json::object();
  KeyCounts total;
  for (const StoredTable& table : manifest.tables) {
    const KeyCounts counts = checkpoint.count_keys(table);
    for (const ColumnLayout& column : table.layout.columns) {
      tables[column.name] = {{"keys", counts.admitted}, {"waiting_keys", counts.waiting}};
    }
    total.admitted += counts.admitted;
    total.waiting += counts.waiting;
  }
  Json positions = Json::object();
  for (const auto& [stream, position] : progress.positions) {
    positions[stream] = {{"offset", position.offset}, {"check", position.check}};
  }
  Json bias = Json::object();
  for (const auto& [name, values] : manifest.tensors) {
    if (name.starts_with("linear_bias")) bias[name] = std::get<std::vector<float>>(values);
  }
  return {{"checkpoint", checkpoint.prefix().string()},
          {"deltas", checkpoint.deltas()},
          {"step", progress.clock.step},
          {"stream_time_ms", progress.clock.now_ms},
          {"examples", quality.examples},
          {"rejected", progress.rejected},
          {"loss", quality.loss},
          {"auc", quality.auc},
          {"keys", total.admitted},
          {"waiting_keys", total.waiting},
          {"evicted_keys", manifest.keys_added - total.admitted - total.waiting},
          {"positions", positions},
          {"tables", tables},
          {"bias", bias}};
}

// The table has one column.
void print_table(const Checkpoint& checkpoint, const StoredTable& table, OutputFile& out) {
  struct Row {
    std::int64_t key;
    std::int64_t count;
    std::int64_t version;
    const float* values;  // Null for a waiting key.
  };
  const RowLayout& layout = table.layout;
  const std::vector<ColumnLayout::Slot>& slots = layout.columns.front().slots;
  std::vector<std::vector<float>> storage;
  std::vector<Row> rows;
  for (std::size_t i = 0; i < table.parts; ++i) {
    EvPart part = checkpoint.read_part(table, i);
    const float* values = storage.emplace_back(std::move(part.rows)).data();
    for (const EvKeys* keys : {&part.admitted, &part.waiting}) {
      for (std::size_t row = 0; row < keys->keys.size(); ++row) {
        rows.push_back({keys->keys[row], keys->counts[row], keys->versions[row],
                        keys == &part.admitted ? values + row * layout.floats() : nullptr});
      }
    }
  }
  std::ranges::sort(rows, {}, &Row::key);

  // By hand: a JSON tree for each of millions of rows is slow, and would print floats as doubles.
  const std::string name = printable_json(table.name());
  const std::vector<RowLayout::Variable> variables = layout.variables();
  fmt::memory_buffer line;
  const auto to_line = std::back_inserter(line);
  for (const Row& row : rows) {
    const bool admitted = row.values != nullptr;
    const auto part = [&](std::size_t index) {
      const float* begin = admitted ? row.values + variables[index].offset : nullptr;
      return fmt::join(begin, admitted ? begin + variables[index].width : nullptr, ",");
    };
    line.clear();
    fmt::format_to(
        to_line,
        R"({{"table":{},"key":"{}","admitted":{},"freq":{},"version":{},"values":[{}],"slots":{{)",
        name, row.key, admitted, row.count, row.version, part(0));
    for (std::size_t slot = 0; admitted && slot < slots.size(); ++slot) {
      fmt::format_to(to_line, R"({}"{}":[{}])", slot == 0 ? "" : ",", slots[slot].name,
                     part(slot + 1));
    }
    out.write({line.data(), line.size()});
    out.write("}}\n");
  }
}

}  // namespace

void inspect(const Arguments& arguments) {
  const Checkpoint checkpoint = Checkpoint::require_latest(arguments.model_dir);
  checkpoint.report_damage(log);
  if (!arguments.rows) return print(printable_json(overview(checkpoint), 2) + "\n");
  std::vector<StoredTable> tables;
  for (const StoredTable& table : checkpoint.manifest().tables) {
    for (const ColumnLayout& column : table.layout.columns)
      tables.push_back({{{column}}, table.parts});
  }
  std::ranges::sort(tables, {}, &StoredTable::name);
  OutputFile out("-", OutputFile::Mode::kAppend);
  for (const StoredTable& table : tables) print_table(checkpoint, table, out);
  out.flush();
}

}  // namespace freshet::cli
