#pragma once

// How the rows of a table start, and how they learn.

#include <cstdint>
#include <vector>

namespace freshet {

// TensorFlow's update rules. Only the rows that a step touches change.
struct Optimizer {
  enum class Kind { kAdagrad, kAdam, kFtrl, kMomentum, kRmsProp };

  Kind kind = Kind::kAdagrad;
  float learning_rate = 0.05F;
  // Adam and momentum: first w -= weight_decay * w, whatever the rate. That is AdamW.
  float weight_decay = 0;
  float initial_accumulator = 0.1F;  // Adagrad and FTRL.
  float epsilon = 1e-8F;             // Adagrad, Adam and RMSProp.

  float beta1 = 0.9F;  // Adam.
  float beta2 = 0.999F;

  float momentum = 0.9F;  // Momentum and RMSProp.
  bool nesterov = false;  // Momentum.
  float decay = 0.9F;     // RMSProp.

  // FTRL. The penalty is l2 w^2, and beta is McMahan's.
  float learning_rate_power = -0.5F;
  float l1 = 0;
  float l2 = 0;
  float l2_shrinkage = 0;
  float beta = 0;
};

// A new row is a pure function of this, a seed, its table and its key.
struct Initializer {
  enum class Kind { kTruncatedNormal, kNormal, kConstant };

  Kind kind = Kind::kTruncatedNormal;  // Redrawn beyond two standard deviations.
  float mean = 0;
  float stddev = 0.01F;
  // They fill the rows of keys 0, 1 and so on, and the last fills the rest. None: zeros.
  std::vector<float> constants{};
};

}  // namespace freshet
