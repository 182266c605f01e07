#include "optim/checks.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "freshet/error.h"

namespace freshet {
namespace {

constexpr double kMax = 1e12;

}  // namespace

void check_within(std::string_view name, double value, double low, double high) {
  if (value >= low && value <= high) return;
  throw ConfigError(
      fmt::format("{} is {:.7g}, and must be from {:.7g} to {:.7g}", name, value, low, high));
}

void check_shape(std::string_view name, std::size_t size, std::size_t rows, std::size_t width) {
  if (size == rows * width) return;
  throw ConfigError(
      fmt::format("{} has {} values, and must have {} rows of {}", name, size, rows, width));
}

void check_finite(std::string_view name, std::span<const float> values) {
  const auto bad = std::ranges::find_if(values, [](float value) { return !std::isfinite(value); });
  if (bad == values.end()) return;
  throw ConfigError(fmt::format("{}[{}] is {}", name, bad - values.begin(), *bad));
}

void check_splits(std::span<const std::size_t> splits, std::size_t members) {
  if (splits.empty() || splits.front() != 0 || splits.back() != members ||
      !std::ranges::is_sorted(splits)) {
    throw ConfigError(fmt::format("splits must start at 0, never fall, and end at {}", members));
  }
}

void check_optimizer(const Optimizer& optimizer) {
  using Kind = Optimizer::Kind;
  constexpr double kBelowOne = 1 - 1e-7F;
  const auto check = [](std::string_view name, float value, double low = 0, double high = kMax) {
    check_within(name, value, low, high);
  };
  const Kind kind = optimizer.kind;
  check("learning_rate", optimizer.learning_rate);
  check("weight_decay", optimizer.weight_decay, 0, 1);
  if (optimizer.weight_decay != 0 && kind != Kind::kAdam && kind != Kind::kMomentum) {
    throw ConfigError("weight_decay applies only to Adam and momentum");
  }
  check("initial_accumulator", optimizer.initial_accumulator);
  // The averages under these roots can reach 0.
  check("epsilon", optimizer.epsilon, kind == Kind::kAdam || kind == Kind::kRmsProp ? 1e-12F : 0);
  check("beta1", optimizer.beta1, 0, kBelowOne);
  check("beta2", optimizer.beta2, 0, kBelowOne);
  check("momentum", optimizer.momentum, 0, 1);
  check("decay", optimizer.decay, 0, 1);
  check("learning_rate_power", optimizer.learning_rate_power, -kMax, 0);
  check("l1", optimizer.l1);
  check("l2", optimizer.l2);
  check("l2_shrinkage", optimizer.l2_shrinkage);
  check("beta", optimizer.beta);
}

void check_initializer(const Initializer& initializer) {
  check_within("mean", initializer.mean, -kMax, kMax);
  check_within("stddev", initializer.stddev, 0, kMax);
  for (const float value : initializer.constants) check_within("a constant", value, -kMax, kMax);
}

}  // namespace freshet
