#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/features/example_batch.h"
#include "engine/table/distinct_keys.h"
#include "engine/team/team.h"

namespace freshet {

// Gives every rank all examples of a batch, and a copy of their rows, for a linear model whose
// ranks do the same work on it.
class WholeBatch {
 public:
  // All must outlive it. The tables' rows are of one size.
  WholeBatch(Team& team, TableSet& tables, const Settings& settings);

  // Counts and admits the keys at their owners.
  void gather(const ExampleBatch& own);

  [[nodiscard]] const ExampleBatch& batch() const { return all_; }
  // Where this rank's examples begin.
  [[nodiscard]] std::size_t first_own() const { return first_own_; }

  // The copy for a key of batch(), or null if that waits. store() writes this rank's copies back.
  [[nodiscard]] float* row(const FeatureKey& key);
  void store();

  // Or else: fills other tables, which nobody reads, with the keys as they were before the batch,
  // and later writes their rows back.
  void lend(TableSet& borrower);
  void take_back(const TableSet& borrower);

 private:
  // What follows a row in its copy.
  enum Trailer { kHasRow, kHadRow, kEarlierCount, kTrailerFloats };

  void join(const ExampleBatch& own);
  void number_keys();
  float* copy_of(std::size_t number) { return &copies_[number * (row_floats_ + kTrailerFloats)]; }
  float& trailer(std::size_t number, Trailer part) { return copy_of(number)[row_floats_ + part]; }

  Team& team_;
  TableSet& tables_;
  std::size_t row_floats_;
  std::vector<TableId> table_of_feature_;  // Empty if keys name their tables.
  bool filtered_;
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
