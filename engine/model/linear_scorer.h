#pragma once

#include <span>
#include <utility>

#include "engine/model/model.h"
#include "engine/table/table_reader.h"

namespace freshet {

// Calls add(sum, row, value) for each key that has a row, and finish(i, sum) after the keys of
// example i. It is flattened so that the sum stays in registers.
template <class Sum, class Add, class Finish>
[[gnu::flatten]] void read_examples(TableReader& reader, const ExampleBatch& batch, Add add,
                                    Finish finish) {
  const std::span<const FeatureKey> keys = batch.features.keys.all();
  const std::span<const Example> examples = batch.examples;
  std::size_t example = 0;
  Sum sum{};
  reader.look_up(keys, [&](std::size_t key, const float* row) {
    while (key >= examples[example].keys_end) finish(example++, std::exchange(sum, {}));
    add(sum, row, keys[key].value);
  });
  while (example < examples.size()) finish(example++, std::exchange(sum, {}));
}

// Scores a linear model. `weight_of` turns a row into its weight, and the bias has a row too.
template <class WeightOf>
class LinearScorer final : public Scorer {
 public:
  LinearScorer(const TableSet& tables, const float* bias_row, LossType loss, WeightOf weight_of)
      : reader_(tables), bias_row_(bias_row), loss_(loss), weight_of_(weight_of) {}

  void score(const ExampleBatch& batch, std::span<Score> scores) override {
    read_examples<float>(
        reader_, batch,
        [&](float& margin, const float* row, float value) { margin += weight_of_(row) * value; },
        [&](std::size_t i, float margin) { scores[i].margin = margin + weight_of_(bias_row_); });
    for (std::size_t i = 0; i < batch.examples.size(); ++i) {
      scores[i] = freshet::score(loss_, scores[i].margin, batch.examples[i].label);
    }
  }

 private:
  TableReader reader_;
  const float* bias_row_;
  LossType loss_;
  WeightOf weight_of_;
};

}  // namespace freshet
