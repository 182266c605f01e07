#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/features/example_batch.h"
#include "engine/team/row_exchange.h"

namespace freshet {

// Lets a linear model learn its part of a batch from rows that lie on all ranks.
class LinearExchange {
 public:
  // This rank's rows that the whole batch had.
  struct Updates {
    std::size_t count = 0;
    // These two go on past `count`, for vector code, with `no_row` and zeros.
    std::vector<float*> rows;
    std::vector<float> gradients;  // Added up over the batch, row after row.
    std::vector<float> largest;    // The size of each key's largest value.
  };

  // The first `value_floats` of a row are fetched. A key that waits reads as `no_row`.
  LinearExchange(Team& team, TableSet& tables, float* no_row, std::size_t value_floats,
                 std::size_t gradient_floats);

  // A term of a gradient, of a size that no sum or square overflows.
  static float bounded(double term) { return static_cast<float>(std::clamp(term, -1e13, 1e13)); }

  [[nodiscard]] Team& team() const { return team_; }

  // Counts and admits the keys at their owners. The batch must last until push().
  void fetch(const ExampleBatch& batch, std::uint64_t step);

  // Calls visit(const float* row, float value, float* gradients) for each key of an example.
  template <class Visit>
  void for_keys(std::size_t example, Visit visit) {
    const FeatureKey* const first = batch_->features.keys.all().data();
    for (const FeatureKey& key : batch_->keys_of(example)) {
      const std::size_t number = numbers_[&key - first];
      visit(&values_[number * value_floats_], key.value, &gradients_[number * gradient_floats_]);
    }
  }

  const Updates& push();

 private:
  Team& team_;
  TableSet& tables_;
  float* no_row_;
  std::size_t value_floats_;
  std::size_t gradient_floats_;
  RowExchange exchange_;
  BatchTouch touch_;

  const ExampleBatch* batch_ = nullptr;
  DistinctKeys distinct_;
  std::vector<std::uint32_t> numbers_;  // For each key of the batch.
  std::vector<float> values_;           // For each distinct key, like the next two.
  std::vector<float> gradients_;
  std::vector<float> largest_;
  std::vector<std::uint32_t> update_of_;  // For each key that this rank owns.
  Updates updates_;
};

}  // namespace freshet
