#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "engine/features/example_batch.h"
#include "engine/table/distinct_keys.h"
#include "engine/team/team.h"
#include "optim/loss.h"

namespace freshet {

// Gives every rank all examples of a batch, and a copy of their rows, for a linear model whose
// ranks do the same work on it.
class WholeBatch {
 public:
  // All must outlive it. The tables' rows are of one size.
  WholeBatch(Team& team, TableSet& tables, const Settings& settings);

  // For Model::learn(). It calls `learn_part` for each run of the whole batch that has one step,
  // after the owners have counted and admitted its keys. Where the step changes nothing, that is
  // one run.
  using LearnPart = std::function<void(const ExampleBatch& part, std::span<Score> scores)>;
  void learn(const ExampleBatch& own, std::span<const std::uint64_t> steps, std::span<Score> scores,
             const LearnPart& learn_part);

  // The rest is for `learn_part`.

  // The copy for a key of the part, or null if that waits. store() writes this rank's copies back.
  [[nodiscard]] float* row(const FeatureKey& key);
  void store();

  // Or else: fills other tables, which nobody reads, with the keys as they were before the batch,
  // and later writes their rows back.
  void lend(TableSet& borrower);
  void take_back(const TableSet& borrower);

 private:
  // What follows a row in its copy.
  enum Trailer { kHasRow, kHadRow, kEarlierCount, kTrailerFloats };

  // Returns where this rank's examples begin.
  std::size_t join(const ExampleBatch& own);
  void fetch_part();
  void number_keys();
  float* copy_of(std::size_t number) { return &copies_[number * (row_floats_ + kTrailerFloats)]; }
  float& trailer(std::size_t number, Trailer part) { return copy_of(number)[row_floats_ + part]; }

  Team& team_;
  TableSet& tables_;
  std::size_t row_floats_;
  std::vector<TableId> table_of_feature_;  // Empty if keys name their tables.
  bool filtered_;
  bool steps_matter_;
  BatchTouch touch_;
  ExampleBatch all_;
  ExampleBatch part_;
  std::vector<Score> scores_;
  DistinctKeys distinct_;
  std::vector<std::uint32_t> numbers_;  // For each key.
  std::vector<float> copies_;
  std::vector<std::uint32_t> owned_numbers_;
  std::span<float* const> owned_rows_;
};

}  // namespace freshet
