#include "job/table_checkpoint.h"

#include <fmt/core.h>

#include <exception>
#include <limits>

#include "freshet/error.h"
#include "sinks/bundle/model_dir.h"
#include "sinks/checkpoint/checkpoint.h"
#include "sinks/checkpoint/ev_writer.h"

namespace freshet {
namespace {

template <class Value>
void require_same(const Checkpoint& checkpoint, std::string_view what, const Value& saved,
                  const Value& own) {
  if (saved == own) return;
  throw ConfigError(fmt::format("the table in {} has {} {}, and this one has {}",
                                checkpoint.prefix().string(), what, saved, own));
}

const StoredTable& table_named(const std::string& name, const Checkpoint& checkpoint) {
  checkpoint.require_no_damage();  // A table has no log in which to say that it went back.
  const Manifest& manifest = checkpoint.manifest();
  if (!manifest.config.empty() || manifest.tables.size() != 1) {
    throw ConfigError(checkpoint.prefix().string() + " is a job's checkpoint, not a table's");
  }
  require_same(checkpoint, "the name", manifest.tables.front().name(), name);
  return manifest.tables.front();
}

// The first slot is named after its optimizer.
std::string optimizer_name(const ColumnLayout& layout) {
  return layout.slots.empty() ? "none" : layout.slots.front().name;
}

void write_rows(TableSet& table, EvWriter& writer) {
  constexpr std::size_t kPieceBytes = std::size_t{512} << 10;
  SnapshotPiece piece(table.row_floats(), kPieceBytes);
  // A snapshot must run to its end, or the table could take no other.
  std::exception_ptr failure;
  table.begin_snapshot([&](const Entry& entry, const float* row) {
    if (failure) return;
    piece.add(entry, row);
    if (!piece.full()) return;
    try {
      writer.add(piece);
      piece.clear();
    } catch (...) {
      failure = std::current_exception();
    }
  });
  table.continue_snapshot(std::numeric_limits<std::size_t>::max());
  if (failure) std::rethrow_exception(failure);
  writer.add(piece);
}

}  // namespace

void save_table(TableSet& table, const ColumnLayout& layout, std::uint64_t updates,
                const std::filesystem::path& dir, std::size_t keep) {
  if (dir.empty()) throw ConfigError("the directory to save in has no name");
  ModelDir locked(dir);
  // Publishing would delete the checkpoints of anything else.
  if (const auto latest = Checkpoint::open_latest(dir)) table_named(layout.name, *latest);

  Manifest manifest;
  manifest.batches = static_cast<std::int64_t>(updates);
  manifest.progress.clock.step = table.step();
  manifest.keys_added = table.keys_added();
  const std::filesystem::path prefix = locked.next_prefix(manifest.batches);
  BundleWriter bundle(prefix);
  EvWriter writer(bundle, {StoredTable{RowLayout{{layout}}}});
  write_rows(table, writer);
  manifest.tables = writer.finish();
  write_manifest(manifest, bundle);
  bundle.finish();
  locked.publish(prefix, keep);
}

std::uint64_t restore_table(TableSet& table, const ColumnLayout& layout,
                            const std::filesystem::path& dir) {
  const Checkpoint checkpoint = Checkpoint::require_latest(dir);
  const StoredTable& stored = table_named(layout.name, checkpoint);
  const ColumnLayout& saved = stored.layout.columns.front();
  require_same(checkpoint, "width", saved.width, layout.width);
  require_same(checkpoint, "the optimizer", optimizer_name(saved), optimizer_name(layout));
  require_same(checkpoint, "a row size of", stored.layout.floats(), layout.floats());

  const Manifest& manifest = checkpoint.manifest();
  table.advance_to(manifest.progress.clock.step);
  table.set_keys_added(manifest.keys_added);
  const KeyCounts counts = checkpoint.count_keys(stored);
  table.reserve(counts.admitted + counts.waiting);
  for (std::size_t part = 0; part < stored.parts; ++part) {
    const auto [admitted, waiting, rows] = checkpoint.read_part(stored, part);
    table.restore(0, admitted.keys, admitted.counts, admitted.versions, rows);
    table.restore(0, waiting.keys, waiting.counts, waiting.versions, {});
  }
  return manifest.batches;
}

}  // namespace freshet
