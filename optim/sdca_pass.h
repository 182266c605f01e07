#pragma once

// SDCA over a whole set of examples. Results never depend on the number of threads.

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "optim/sdca.h"

namespace freshet {

struct SdcaOrder {
  std::optional<std::uint64_t> seed;  // None: the order given.
  bool adaptive = false;
};

// The visits of one pass: every example once, or as many drawn by priority.
std::vector<SdcaExample*> sdca_visits(const SdcaRule& rule, SdcaExamples examples,
                                      std::span<const double> v, SdcaOrder order);

// How the examples of a pass are divided.
struct SdcaPartitions {
  std::size_t count = 1;
  // Where each has a process of its own, with the same examples and v: the number of this one, and
  // a way to add up over all of them.
  std::size_t own = 0;
  std::function<void(std::span<double>)> sum{};
};

// Passes over a fixed set of examples. Between them the duals coast on by Nesterov's momentum,
// which stops whenever a pass loses ground (O'Donoghue and Candes, arXiv:1204.3982).
struct SdcaAscent {
  // Divides the examples among partitions that run side by side. Each pass has its own order.
  void pass(const SdcaRule& rule, SdcaExamples examples, std::span<double> v, SdcaOrder order,
            const SdcaPartitions& partitions);

  std::uint64_t passes = 0;
  bool gaining = false;  // Whether the last pass raised the dual objective.
  double dual_objective = 0;
  // As the last pass but one left them.
  std::vector<double> earlier_duals;
  std::vector<double> earlier_v;
};

SdcaTotals sdca_totals(const SdcaRule& rule, SdcaExamples examples, std::span<const double> v);

// Estimates the gap over the total weight from evenly spaced examples. It is exact for a small set.
template <class ExampleAt>
double sampled_gap(const SdcaRule& rule, std::size_t count, ExampleAt example_at,
                   std::span<const double> v) {
  const std::size_t samples = std::min<std::size_t>(count, 1024);
  SdcaTotals totals;
  for (std::size_t i = 0; i < samples; ++i)
    totals = totals + rule.totals(example_at(i * count / samples), v);
  return totals.mean_gap();
}

// The totals, if the gap over the total weight is within the target. Far from it, this is quick.
std::optional<SdcaTotals> sdca_converged(const SdcaRule& rule, SdcaExamples examples,
                                         std::span<const double> v, double target_gap);

}  // namespace freshet
