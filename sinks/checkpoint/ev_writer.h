#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "engine/model/model.h"
#include "engine/table/snapshot_piece.h"
#include "sinks/bundle/bundle_writer.h"
#include "sinks/checkpoint/manifest.h"

namespace freshet {

// Writes tables in DeepRec's layout: parts of nine tensors for the values and for each slot, with
// rows grouped by key modulo 1,000. It holds only a bounded number of rows at a time.
class EvWriter {
 public:
  EvWriter(BundleWriter& bundle, const std::vector<StoredTable>& tables);

  // A faded key has a count of 0, and only a delta needs it.
  void add(const SnapshotPiece& piece, bool with_faded = true);
  // Returns the tables with their numbers of parts. An empty table has one.
  std::vector<StoredTable> finish();

 private:
  // Entries wait in blocks of one size, so that any table can reuse another's memory.
  struct Pending {
    std::vector<SnapshotPiece> blocks;
  };
  // The admitted keys of a part, or its waiting ones.
  struct Columns {
    // `starts` has the place in `sorted` where each bucket begins, and where the last ends.
    void fill(std::span<const Entry* const> sorted, std::span<const std::int32_t> starts);

    std::vector<std::int32_t> offsets;
    std::vector<std::int64_t> keys;
    std::vector<std::int64_t> versions;
    std::vector<std::int64_t> counts;
  };

  void add_block(std::size_t table);
  void write_part(std::size_t table);
  void sort_by_bucket(const Pending& pending);
  void gather_values(const RowLayout::Variable& variable);

  BundleWriter& bundle_;
  std::vector<StoredTable> tables_;
  std::vector<std::size_t> row_floats_;
  std::size_t block_bytes_;
  std::vector<Pending> pending_;
  std::vector<SnapshotPiece> spare_blocks_;
  std::size_t blocks_in_use_ = 0;
  std::vector<std::uint16_t> buckets_;
  std::vector<const Entry*> sorted_;  // The admitted keys.
  Columns admitted_;
  Columns waiting_;
  std::vector<float> values_;
};

}  // namespace freshet
