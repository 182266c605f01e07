#pragma once

// The update rules, for table rows and dense tensors alike.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "freshet/optimizer.h"

namespace freshet {

// Some weights of a row. The state of each lies `slot_stride` floats further on, once for each
// slot.
struct RowPart {
  std::size_t offset;
  std::size_t width;
  std::size_t slot_stride;
};

// Under TensorFlow's names, in the order that they have in a row.
std::vector<std::string> slot_names(const Optimizer& optimizer);

// Gives weights that are already in place their first state. Under FTRL it is the state that
// preserves them at the optimizer's learning rate; at a rate of 0 there is none.
void initialize_slots(const Optimizer& optimizer, float* row, RowPart part);

// An optimizer at one step.
class UpdateRule {
 public:
  // What one call hands to the vector code.
  struct Work {
    std::span<float* const> rows;
    RowPart part;
    const float* gradients;
    float scale;
  };

  // `step` counts the optimizer's steps from 1. `rate` replaces its learning rate, and may be 0,
  // at which FTRL stands still.
  UpdateRule(const Optimizer& optimizer, std::uint64_t step, float rate);

  // Steps on the part of each row, which must all differ. `gradients` has `part.width` floats for
  // each, which are multiplied by `scale`. A NaN among them counts as 0, and all state stays
  // finite. Other threads may read the weights meanwhile, with relaxed atomic loads.
  void apply(std::span<float* const> rows, RowPart part, const float* gradients, float scale) const;
  void apply_alone(float* tensor, RowPart part, const float* gradients, float scale) const {
    apply({&tensor, 1}, part, gradients, scale);
  }

 private:
  Optimizer optimizer_;  // With this step's rate.
  std::uint64_t step_;
};

}  // namespace freshet
