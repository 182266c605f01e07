#include "sinks/checkpoint/checkpoint.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "engine/table/bloom_filter.h"
#include "sinks/bundle/damage_error.h"
#include "sinks/bundle/model_dir.h"
#include "sinks/bundle/state_file.h"

namespace freshet {
namespace {

namespace fs = std::filesystem;

template <class Read>
auto naming(const fs::path& prefix, Read read) {
  const auto message = [&](const std::exception& error) {
    return fmt::format("cannot load the checkpoint {}: {}", prefix.string(), error.what());
  };
  try {
    return read();
  } catch (const ConfigError&) {
    throw;
  } catch (const DamageError& error) {
    throw DamageError(message(error));
  } catch (const std::exception& error) {
    throw Error(message(error));
  }
}

}  // namespace

void Checkpoint::Damage::add(const fs::path& path, const std::exception& error) {
  paths.push_back(path);
  causes.emplace_back(error.what());
}

std::optional<Checkpoint> Checkpoint::open_latest(const fs::path& dir, Shard reader) {
  while (true) {
    Damage damage;
    const std::vector<fs::path> on_disk = full_checkpoints(dir);
    std::vector<fs::path> bases = on_disk;
    try {
      if (const auto named = latest_checkpoint(dir)) {
        std::erase(bases, *named);
        bases.insert(bases.begin(), *named);
      }
    } catch (const DamageError& error) {
      damage.add(StateFile::path_in(dir), error);
    }
    std::optional<Checkpoint> checkpoint;
    for (const fs::path& base : bases) {
      checkpoint = open_chain(with_deltas(base), reader, damage);
      if (checkpoint) break;
    }
    if (damage.paths.empty()) return checkpoint;
    // A trainer may have pruned what seems to be damaged.
    if (full_checkpoints(dir) != on_disk) continue;
    if (!checkpoint) {
      throw Error(fmt::format(
          "no checkpoint in {} loads: {}. Put a sound one there, or train into a new model_dir",
          dir.string(), fmt::join(damage.causes, "; ")));
    }
    checkpoint->damage_ = std::move(damage);
    return checkpoint;
  }
}

Checkpoint Checkpoint::require_latest(const fs::path& dir) {
  std::optional<Checkpoint> checkpoint = open_latest(dir);
  if (!checkpoint) {
    throw Error(dir.string() + (fs::exists(dir) ? " holds no checkpoint" : " does not exist"));
  }
  return *std::move(checkpoint);
}

Checkpoint Checkpoint::open(const fs::path& prefix, Shard reader) {
  Checkpoint checkpoint(reader);
  for (const fs::path& save : with_predecessors(prefix)) checkpoint.add_layer(save);
  checkpoint.merge_layers();
  return checkpoint;
}

std::optional<Checkpoint> Checkpoint::open_chain(std::span<const fs::path> prefixes, Shard reader,
                                                 Damage& damage) {
  Checkpoint checkpoint(reader);
  for (const fs::path& prefix : prefixes) {
    try {
      checkpoint.add_layer(prefix);
    } catch (const DamageError& error) {
      damage.add(prefix, error);
      break;
    }
  }
  if (checkpoint.layers_.empty()) return std::nullopt;
  checkpoint.merge_layers();
  return checkpoint;
}

// Changes nothing if it throws.
void Checkpoint::add_layer(const fs::path& prefix) {
  naming(prefix, [&] {
    BundleReader bundle(prefix);
    Manifest manifest = read_manifest(bundle);
    if (manifest.follows != manifest_.id) {
      throw DamageError(layers_.empty() ? "it is a delta without its base"
                                        : "it does not follow from " + prefix_.string());
    }
    if (reader_.leads()) bundle.verify();
    for (auto& [table, keys] : manifest.removals) {
      std::erase_if(keys, [&](std::uint64_t key) { return !reader_.owns(key); });
      keys.shrink_to_fit();
    }
    layers_.push_back({std::move(bundle), manifest.tables, std::exchange(manifest.removals, {})});
    manifest_ = std::move(manifest);
  });
  if (base_.empty()) base_ = prefix;
  prefix_ = prefix;
}

void Checkpoint::merge_layers() {
  naming(prefix_, [&] {
    for (StoredTable& table : manifest_.tables) {
      const std::size_t index = tables_.size();
      table.parts =
          tables_.emplace_back(layers_, index, manifest_.progress.clock.step, reader_).parts();
      for (const ColumnLayout& column : table.layout.columns) table_of_column_[column.name] = index;
    }
  });
}

void Checkpoint::report_damage(const Logger& log) const {
  for (const std::string& cause : damage_.causes) {
    log(LogLevel::kWarning, fmt::format("{}; using {}", cause, prefix_.string()));
  }
}

void Checkpoint::set_damage_aside(ModelDir& dir, const Logger& log) const {
  if (damage_.paths.empty()) return;
  dir.set_aside(damage_.paths, base_);
  for (const fs::path& path : damage_.paths) {
    log(LogLevel::kWarning,
        fmt::format("what is left of {} is kept aside, as *.damaged", path.string()));
  }
}

void Checkpoint::require_no_damage() const {
  if (!damage_.causes.empty()) throw Error(damage_.causes.front());
}

Config Checkpoint::config() const {
  if (manifest_.config.empty()) {
    throw Error(prefix_.string() +
                " is the save of an EmbeddingTable, not of a job, so it has no config or model");
  }
  return Config::from_text(manifest_.config, prefix_.string());
}

const LayeredTable& Checkpoint::layered(const StoredTable& table) const {
  return tables_[table_of_column_.at(table.name())];
}

KeyCounts Checkpoint::count_keys(const StoredTable& table) const { return layered(table).counts(); }

EvPart Checkpoint::read_part(const StoredTable& table, std::size_t part) const {
  return naming(prefix_, [&] { return layered(table).read_part(part, table.layout); });
}

void Checkpoint::restore(const Settings& settings, Model& model,
                         const std::optional<Conversion>& conversion) const {
  fill(settings, model, conversion, /*with_waiting=*/true);
}

void Checkpoint::restore_admitted(const Settings& settings, Model& model) const {
  fill(settings, model, std::nullopt, /*with_waiting=*/false);
  model.tables().set_keys_added(model.tables().total_counts().admitted);
}

void Checkpoint::fill(const Settings& settings, Model& model,
                      const std::optional<Conversion>& conversion, bool with_waiting) const {
  std::map<std::string_view, TableId> ids;
  for (const TableSettings& table : settings.tables) ids.emplace(table.name, ids.size());
  naming(prefix_, [&] {
    TableSet& tables = model.tables();
    tables.advance_to(manifest_.progress.clock.step);
    tables.set_keys_added(reader_.leads() ? manifest_.keys_added : 0);
    std::size_t keys = 0;
    for (const StoredTable& table : manifest_.tables) {
      const KeyCounts counts = count_keys(table);
      keys += counts.admitted + (with_waiting ? counts.waiting : 0);
    }
    tables.reserve(keys);
    for (const StoredTable& table : manifest_.tables) {
      const TableId id = ids.at(table.name());
      if (conversion ? table.layout.floats() != conversion->saved_row_floats
                     : table.layout != model.layout(settings.tables[id])) {
        throw Error(fmt::format("the rows of {} do not fit the model", table.name()));
      }
      for (std::size_t i = 0; i < table.parts; ++i) {
        auto [admitted, waiting, rows] = layered(table).read_part(i, table.layout);
        if (conversion) rows = conversion->convert_rows(id, rows);
        tables.restore(id, admitted.keys, admitted.counts, admitted.versions, rows);
        if (with_waiting) tables.restore(id, waiting.keys, waiting.counts, waiting.versions, {});
      }
      restore_filters(table, id, tables);
    }
    model.restore(conversion ? conversion->tensors : manifest_.tensors);
  });
}

// One at a time, since each is as large as that of one process.
void Checkpoint::restore_filters(const StoredTable& table, TableId id, TableSet& tables) const {
  for (Shard writer{0, bundle().shards()}; writer.rank < writer.ranks; ++writer.rank) {
    if (!overlap(writer, reader_)) continue;
    std::vector<std::uint32_t> state = read_filter(bundle(), table, writer.rank);
    // It begins with the count of displaced keys, which only one rank may take.
    if (writer.rank % reader_.ranks != reader_.rank) {
      std::fill_n(state.begin(), std::min(state.size(), kWideWords), 0);
    }
    tables.restore_filter_state(id, state);
  }
}

}  // namespace freshet
