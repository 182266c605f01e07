#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/table/table_set.h"

namespace freshet {

// A key, and how often a batch has it.
struct CountedKey {
  std::uint64_t key;
  std::uint32_t count;
  std::uint32_t table;
};

// Counts and admits distinct keys, and fetches their slots well ahead. It keeps its memory.
class BatchTouch {
 public:
  explicit BatchTouch(TableSet& tables) : tables_(tables) {}

  void add(const CountedKey& key) { keys_.push_back(key); }

  // The row of each key that was added since the last call, or `no_row` for one that waits. They
  // stay where they are until the tables change.
  std::span<float*> finish(float* no_row);

 private:
  TableSet& tables_;
  std::vector<CountedKey> keys_;
  std::vector<float*> rows_;
};

}  // namespace freshet
