#pragma once

// What a published delta holds: all that scorers read and that one save has changed.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "engine/model/model.h"
#include "engine/table/snapshot_piece.h"
#include "sinks/checkpoint/manifest.h"
#include "sinks/deltas/spool.h"

namespace freshet {

// The parts of a model that are published.
struct ServedParts {
  ServedParts(const Settings& settings, const Model& model);

  std::vector<std::vector<std::size_t>> places;  // In the rows of each table.
  std::vector<std::string> tensors;
};

// A body is a start, and then the changes among the entries of the save's snapshot.
void write_delta_start(const ServedParts& served, const Manifest& manifest, Spool& body);
void write_delta_rows(const ServedParts& served, const SnapshotPiece& entries, Spool& body);

// Where the trainer was.
struct DeltaProgress {
  std::uint64_t examples = 0;
  std::int64_t stream_time_ms = 0;
  std::string header;
};

// Brings the model up to date while scorers read it. Throws Error, before it changes any row, if
// these bytes of a body do not fit the model.
DeltaProgress apply_delta(const ServedParts& served, std::string_view bytes, Model& model);

}  // namespace freshet
