#pragma once

#include "engine/model/model.h"

namespace freshet {

// What the labels so far say about the size of steps, gradients and margins. Only the squared and
// Poisson losses have labels of unknown size; under the others nothing is scaled or bounded.
class LabelScale {
 public:
  explicit LabelScale(LossType loss);

  void observe(float label) {
    if (label != 0 && (loss_ == LossType::kSquared || loss_ == LossType::kPoisson)) add(label);
  }

  [[nodiscard]] float step_unit() const { return loss_ == LossType::kSquared ? typical_ : 1; }
  [[nodiscard]] float gradient_unit() const { return typical_; }
  // Keeps a Poisson mean within one of the largest label. Any thread may call it.
  [[nodiscard]] float max_margin() const { return load_shared(max_margin_); }

  void save(Tensors& tensors) const;
  void restore(const Tensors& tensors);

 private:
  void add(float label);
  void derive();

  LossType loss_;
  // Of the magnitudes of the labels that are not 0.
  double count_ = 0;
  double mean_log_ = 0;
  double largest_ = 0;

  float typical_ = 1;  // Their geometric mean, which an outlier hardly moves.
  float max_margin_ = 0;
};

}  // namespace freshet
