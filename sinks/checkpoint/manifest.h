#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "engine/model/model.h"
#include "engine/pipeline/progress.h"
#include "sinks/bundle/bundle_reader.h"
#include "sinks/bundle/bundle_writer.h"
#include "sinks/checkpoint/save_mark.h"

namespace freshet {

inline constexpr std::int64_t kFormatVersion = 2;

struct StoredTable {
  RowLayout layout;
  std::size_t parts = 0;
  std::uint64_t steps_to_live = 0;

  [[nodiscard]] const std::string& name() const { return layout.columns.front().name; }
};

// All of a checkpoint but the rows of its tables.
struct Manifest {
  std::string config;
  std::int64_t batches = 0;
  Progress progress;
  std::vector<StoredTable> tables;
  std::uint64_t keys_added = 0;
  Tensors tensors;
  TensorShapes shapes{};  // Only for writing.

  // By table name, for the tables that have any. Removals are the keys that a delta takes out of
  // the saves before it. Of a bundle with several shards, read_manifest() gives the removals of
  // all, and the filters of the first.
  std::map<std::string, std::vector<std::uint32_t>> filters{};
  std::map<std::string, std::vector<std::int64_t>> removals{};

  std::uint64_t id = 0;
  std::uint64_t follows = 0;  // In a delta: the id of the save before it.
  SaveMark mark{};            // All 0 unless a job wrote it.
};

void write_manifest(const Manifest& manifest, BundleWriter& bundle);

// The filters and removals, which are all that a shard other than the first has of a manifest.
void write_shard_state(const Manifest& manifest, std::size_t shard, BundleWriter& bundle);
// Empty if it has none.
std::vector<std::uint32_t> read_filter(const BundleReader& bundle, const StoredTable& table,
                                       std::size_t shard);

bool has_manifest(const BundleReader& bundle);

// Throws Error for a bundle that Freshet did not write, or that a newer Freshet did.
Manifest read_manifest(const BundleReader& bundle);

}  // namespace freshet
