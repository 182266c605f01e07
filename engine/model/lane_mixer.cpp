#include "engine/model/lane_mixer.h"

#include <algorithm>
#include <cmath>

namespace freshet {
namespace {

constexpr const char* kLossesTensor = "lanes/recent_losses";
constexpr const char* kExamplesTensor = "lanes/recent_examples";

constexpr double kDecay = 0.9995;  // With each example.
constexpr double kSharpness = 0.05;

// These keep sums and shares clear of 0 and of denormals.
constexpr double kMinLoss = 1e-60;
constexpr double kMaxExcess = 1000;

double least(const PerLane<double>& values) {
  return std::min(std::min(values[0], values[1]), std::min(values[2], values[3]));
}

// (1 + x / 16)^16, which serves as well as exp(x) here and costs far less.
float nearly_exp(float x) {
  const auto square = [](float value) { return value * value; };
  return square(square(square(square(1 + x / 16))));
}

}  // namespace

void LaneMixer::observe(const PerLane<double>& losses) {
  // An example that is bad for every lane counts for no more than all that are remembered, or one
  // outlier would hide the differences between the lanes for a long time.
  const double remembered = least(losses_);
  const double smallest = least(losses);
  const bool outlier = remembered < smallest && kSharpness * examples_ > 1;
  const double discount = outlier ? remembered / smallest : 1;
  for (std::size_t lane = 0; lane < kLaneCount; ++lane) {
    losses_[lane] = kDecay * losses_[lane] + std::max(discount * losses[lane], kMinLoss);
  }
  examples_ = kDecay * examples_ + 1;
  derive_shares();
}

std::size_t LaneMixer::leader() const {
  return static_cast<std::size_t>(std::ranges::min_element(losses_) - losses_.begin());
}

void LaneMixer::save(Tensors& tensors) const {
  tensors[kLossesTensor] = std::vector(losses_.begin(), losses_.end());
  tensors[kExamplesTensor] = std::vector{examples_};
}

void LaneMixer::restore(const Tensors& tensors) {
  std::ranges::copy(tensor_of<double>(tensors, kLossesTensor, kLaneCount), losses_.begin());
  examples_ = tensor_of<double>(tensors, kExamplesTensor, 1).front();
  derive_shares();
}

// share = exp(-sharpness (loss - best loss) / best mean loss) / rate
// The mean makes it independent of the loss's unit. The rate favours caution until there is
// evidence.
void LaneMixer::derive_shares() {
  const double best = least(losses_);
  const double steepness = kSharpness * examples_ / std::max(best, kMinLoss);
  PerLane<float> excess;
  for (std::size_t lane = 0; lane < kLaneCount; ++lane) {
    excess[lane] = static_cast<float>(std::min(steepness * (losses_[lane] - best), kMaxExcess));
  }
  PerLane<float> shares;
  for (std::size_t lane = 0; lane < kLaneCount; ++lane) {
    shares[lane] = 1 / (nearly_exp(excess[lane]) * lane_rate(lane));
  }
  for (std::size_t lane = 0; lane < kLaneCount; ++lane) store_shared(shares_[lane], shares[lane]);
}

}  // namespace freshet
