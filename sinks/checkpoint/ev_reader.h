#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "engine/model/model.h"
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
  std::vector<float> rows;  // For each admitted key: its values, then each slot.
};

std::string ev_part_name(const std::string& table, std::size_t part);

// Joins the slots to the rows by key. Where the bundle has no counts they read as 1, and versions
// as -1. Throws Error if the tensors do not fit each other or the layout.
EvPart read_ev_part(const BundleReader& bundle, const std::string& part, const RowLayout& layout);

}  // namespace freshet
