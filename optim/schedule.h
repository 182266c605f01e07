#pragma once

// EasyRec's learning-rate schedules.

#include <cstdint>
#include <utility>
#include <variant>
#include <vector>

namespace freshet {

struct ConstantRate {
  double rate = 0;
};

struct ExponentialDecay {
  double initial;
  double decay_steps;
  double factor;
  bool staircase;
  double burnin_rate;
  double burnin_steps;
  double min_rate;
};

struct ManualSteps {
  double initial;
  bool warmup;
  std::vector<std::pair<double, double>> points;  // Steps, ascending, with their rates.
};

struct CosineDecay {
  double base;
  double total_steps;
  double warmup_rate;
  double warmup_steps;
  double hold_steps;
};

struct PolynomialDecay {
  double base;
  double total_steps;
  double power;
  double end_rate;
};

struct TransformerRate {
  double base;
  double hidden_size;
  double warmup_steps;
  double step_scaling;
};

using Schedule = std::variant<ConstantRate, ExponentialDecay, ManualSteps, CosineDecay,
                              PolynomialDecay, TransformerRate>;

// For the batch that follows this many.
float learning_rate(const Schedule& schedule, std::uint64_t batches);

}  // namespace freshet
