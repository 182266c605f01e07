#include "optim/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace freshet {
namespace {

double rate_at(const ConstantRate& schedule, double /*t*/) { return schedule.rate; }

double rate_at(const ExponentialDecay& schedule, double t) {
  const auto& [initial, decay_steps, factor, staircase, burnin_rate, burnin_steps, min_rate] =
      schedule;
  if (t < burnin_steps) {
    return std::max(burnin_rate == 0 ? initial : std::lerp(burnin_rate, initial, t / burnin_steps),
                    min_rate);
  }
  const double decays = (t - burnin_steps) / decay_steps;
  return std::max(initial * std::pow(factor, staircase ? std::floor(decays) : decays), min_rate);
}

double rate_at(const ManualSteps& schedule, double t) {
  const auto next =
      std::ranges::upper_bound(schedule.points, t, {}, &std::pair<double, double>::first);
  if (next != schedule.points.begin()) return std::prev(next)->second;
  return schedule.warmup ? std::lerp(schedule.initial, next->second, t / next->first)
                         : schedule.initial;
}

double rate_at(const CosineDecay& schedule, double t) {
  const auto& [base, total_steps, warmup_rate, warmup_steps, hold_steps] = schedule;
  if (t > total_steps) return 0;
  if (t < warmup_steps) return std::lerp(warmup_rate, base, t / warmup_steps);
  const double start = warmup_steps + hold_steps;
  if (t <= start) return base;
  return base / 2 * (1 + std::cos(std::numbers::pi * (t - start) / (total_steps - start)));
}

double rate_at(const PolynomialDecay& schedule, double t) {
  const double left = 1 - std::min(t / schedule.total_steps, 1.0);
  return std::lerp(schedule.end_rate, schedule.base, std::pow(left, schedule.power));
}

double rate_at(const TransformerRate& schedule, double t) {
  const double step = schedule.step_scaling * t + 1;
  const double rising = step * std::pow(schedule.step_scaling * schedule.warmup_steps, -1.5);
  return schedule.base / std::sqrt(schedule.hidden_size) * std::min(rising, 1 / std::sqrt(step));
}

}  // namespace

float learning_rate(const Schedule& schedule, std::uint64_t batches) {
  const auto t = static_cast<double>(batches);
  return static_cast<float>(
      std::visit([t](const auto& kind) { return rate_at(kind, t); }, schedule));
}

}  // namespace freshet
