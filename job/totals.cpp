#include "job/totals.h"

namespace freshet {

void report_totals(const Progress& progress, LiveModel& live, Metrics& metrics) {
  progress.quality.report(live.settings().model.loss, metrics);
  metrics.examples = progress.examples();
  metrics.rejected = progress.rejected;
  metrics.unknown_ids = progress.unknown_ids;
  const TableSet& tables = live.model().tables();
  const KeyCounts counts = tables.total_counts();
  metrics.keys = counts.admitted;
  metrics.waiting_keys = counts.waiting;
  metrics.evicted_keys = tables.keys_added() - counts.admitted - counts.waiting;
  metrics.displaced_keys = tables.keys_displaced();
  metrics.table_bytes = tables.bytes();
  metrics.tables.resize(live.settings().tables.size());
  for (std::size_t index = 0; index < metrics.tables.size(); ++index) {
    const auto table = static_cast<TableId>(index);
    metrics.tables[index] = {live.settings().tables[index].name, tables.counts(table).admitted,
                             tables.counts(table).waiting, tables.keys_evicted(table)};
  }
  metrics.step = tables.step();
  metrics.stream_time_ms = progress.clock.now_ms;
  metrics.late_times = progress.clock.late;
  metrics.unusable_times = progress.clock.unusable;
}

}  // namespace freshet
