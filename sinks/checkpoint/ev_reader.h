#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "engine/table/row_layout.h"
#include "sinks/bundle/bundle_reader.h"

namespace freshet {

struct EvKeys {
  std::vector<std::int64_t> keys;
  std::vector<std::int64_t> counts;
  std::vector<std::int64_t> versions;
};

// One part of a table in DeepRec's layout.
struct EvPart {
  EvKeys admitted;
  EvKeys waiting;
  std::vector<float> rows;  // For each admitted key: its row.
};

std::string ev_part_suffix(std::size_t part);

// The admitted keys of a part, or with the suffix "_filtered" its waiting ones. Where the bundle
// has no counts they read as 1, and versions as -1.
EvKeys read_ev_keys(const BundleReader& bundle, const std::string& part, const char* suffix = "");

// Reads `layout.columns[i].name + part` for each column, where `part` is "/part_3", say, or empty.
// Joins all variables to the first by key. Throws Error if the tensors do not fit each other or the
// layout.
EvPart read_ev_part(const BundleReader& bundle, const std::string& part, const RowLayout& layout);

}  // namespace freshet
