#include "sinks/checkpoint/checkpoint.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "freshet/error.h"
#include "sinks/bundle/model_dir.h"

namespace freshet {
namespace {

template <class Read>
auto naming(const std::filesystem::path& prefix, Read read) {
  try {
    return read();
  } catch (const ConfigError&) {
    throw;
  } catch (const std::exception& error) {
    throw Error(fmt::format("cannot load the checkpoint {}: {}", prefix.string(), error.what()));
  }
}

}  // namespace

std::optional<Checkpoint> Checkpoint::open_latest(const std::filesystem::path& dir) {
  for (auto prefix = latest_checkpoint(dir); prefix;) {
    try {
      return naming(*prefix, [&] { return Checkpoint(*prefix); });
    } catch (const Error&) {
      // A trainer may have pruned it since it was named.
      auto newer = latest_checkpoint(dir);
      if (!newer || newer == prefix) throw;
      prefix = std::move(newer);
    }
  }
  return std::nullopt;
}

Checkpoint Checkpoint::require_latest(const std::filesystem::path& dir) {
  std::optional<Checkpoint> checkpoint = open_latest(dir);
  if (!checkpoint) {
    throw Error(dir.string() +
                (std::filesystem::exists(dir) ? " holds no checkpoint" : " does not exist"));
  }
  return *std::move(checkpoint);
}

Checkpoint::Checkpoint(const std::filesystem::path& prefix)
    : prefix_(prefix), bundle_(prefix), manifest_(read_manifest(bundle_)) {}

Config Checkpoint::config() const { return Config::from_text(manifest_.config, prefix_.string()); }

KeyCounts Checkpoint::count_keys(const StoredTable& table) const {
  return naming(prefix_, [&] {
    KeyCounts counts;
    for (std::size_t i = 0; i < table.parts; ++i) {
      const std::string part = table.name() + ev_part_suffix(i);
      counts.admitted += bundle_.entries().at(part + "-keys").size / sizeof(std::int64_t);
      counts.waiting += bundle_.entries().at(part + "-keys_filtered").size / sizeof(std::int64_t);
    }
    return counts;
  });
}

EvPart Checkpoint::read_part(const StoredTable& table, std::size_t part) const {
  return naming(prefix_, [&] { return read_ev_part(bundle_, ev_part_suffix(part), table.layout); });
}

void Checkpoint::restore(const Settings& settings, Model& model,
                         const std::optional<Conversion>& conversion) const {
  std::map<std::string_view, TableId> ids;
  for (const TableSettings& table : settings.tables) ids.emplace(table.name, ids.size());
  naming(prefix_, [&] {
    TableSet& tables = model.tables();
    tables.advance_to(manifest_.progress.clock.step);
    tables.set_keys_added(manifest_.keys_added);
    std::size_t keys = 0;
    for (const StoredTable& table : manifest_.tables) {
      const KeyCounts counts = count_keys(table);
      keys += counts.admitted + counts.waiting;
    }
    tables.reserve(keys);
    for (const StoredTable& table : manifest_.tables) {
      const TableId id = ids.at(table.name());
      if (conversion ? table.layout.floats() != conversion->saved_row_floats
                     : table.layout != model.layout(settings.tables[id])) {
        throw Error(fmt::format("the rows of {} do not fit the model", table.name()));
      }
      for (std::size_t i = 0; i < table.parts; ++i) {
        auto [admitted, waiting, rows] = read_ev_part(bundle_, ev_part_suffix(i), table.layout);
        if (conversion) rows = conversion->convert_rows(id, rows);
        tables.restore(id, admitted.keys, admitted.counts, admitted.versions, rows);
        tables.restore(id, waiting.keys, waiting.counts, waiting.versions, {});
      }
    }
    model.restore(conversion ? conversion->tensors : manifest_.tensors);
  });
}

}  // namespace freshet
