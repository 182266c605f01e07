#pragma once

#include <span>

#include "engine/model/model.h"
#include "engine/table/table_reader.h"

namespace freshet {

// Calls add(row, value) for each key that has a row, and finish(i) after the keys of example i.
template <class Add, class Finish>
void read_examples(TableReader& reader, const ExampleBatch& batch, Add add, Finish finish) {
  const std::span<const FeatureKey> keys = batch.features.keys.all();
  std::size_t example = 0;
  reader.look_up(keys, [&](std::size_t key, const float* row) {
    while (key >= batch.examples[example].keys_end) finish(example++);
    add(row, keys[key].value);
  });
  while (example < batch.examples.size()) finish(example++);
}

// Scores a linear model. `weight_of` turns a row into its weight, and the bias has a row too.
template <class WeightOf>
class LinearScorer final : public Scorer {
 public:
  LinearScorer(const TableSet& tables, const float* bias_row, LossType loss, WeightOf weight_of)
      : reader_(tables), bias_row_(bias_row), loss_(loss), weight_of_(weight_of) {}

  void score(const ExampleBatch& batch, std::span<Score> scores) override {
    float margin = 0;
    read_examples(
        reader_, batch, [&](const float* row, float value) { margin += weight_of_(row) * value; },
        [&](std::size_t i) {
          scores[i] =
              freshet::score(loss_, margin + weight_of_(bias_row_), batch.examples[i].label);
          margin = 0;
        });
  }

 private:
  TableReader reader_;
  const float* bias_row_;
  LossType loss_;
  WeightOf weight_of_;
};

}  // namespace freshet
