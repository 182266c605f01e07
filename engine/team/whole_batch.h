#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/features/example_batch.h"
#include "engine/team/distinct_keys.h"
#include "engine/team/parcel.h"
#include "engine/team/team.h"

namespace freshet {

// Gives every rank all examples of a batch, and a copy of their rows, for a model whose ranks do
// the same work on it.
class WholeBatch {
 public:
  WholeBatch(Team& team, TableSet& tables, std::size_t row_floats);

  // Counts and admits the keys at their owners.
  void gather(const ExampleBatch& own);

  [[nodiscard]] const ExampleBatch& batch() const { return all_; }
  // Where this rank's examples begin.
  [[nodiscard]] std::size_t first_own() const { return first_own_; }
  // Of a key of batch(). Null if it waits.
  [[nodiscard]] float* row(const FeatureKey& key);

  // Writes the copies of this rank's rows back.
  void store();

 private:
  void join(const ExampleBatch& own);
  // A copy is followed by 1 if the key has a row.
  float* copy_of(std::size_t number) { return &copies_[number * (row_floats_ + 1)]; }

  Team& team_;
  std::size_t row_floats_;
  BatchTouch touch_;
  ExampleBatch all_;
  std::size_t first_own_ = 0;
  DistinctKeys distinct_;
  std::vector<std::uint32_t> numbers_;  // For each key.
  std::vector<float> copies_;
  std::vector<std::uint32_t> owned_numbers_;
  std::span<float* const> owned_rows_;
};

}  // namespace freshet
