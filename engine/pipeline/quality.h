#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "freshet/metrics.h"
#include "optim/loss.h"

namespace freshet {

// Running totals from which loss and AUC follow, in constant memory.
struct Quality {
  // Margins are binned like floats: 256 bins for each power of two from 2^-14 to 2^6, either side
  // of zero. That keeps rare clicks, and the near-ties of a young model, apart.
  static constexpr int kDroppedBits = 15;
  static constexpr std::uint32_t kFirstBin = std::bit_cast<std::uint32_t>(0x1p-14F) >> kDroppedBits;
  static constexpr std::uint32_t kLastBin = std::bit_cast<std::uint32_t>(0x1p6F) >> kDroppedBits;
  static constexpr std::size_t kBinsPerSign = kLastBin - kFirstBin + 1;

  std::uint64_t examples = 0;
  double loss_sum = 0;
  double weighted_loss_sum = 0;
  double weight_sum = 0;
  // Negatives, then positives, for each bin in ascending order of margin.
  std::vector<std::int64_t> histogram = std::vector<std::int64_t>(4 * kBinsPerSign);

  void add(const Score& score, float label, float weight) {
    ++examples;
    loss_sum += score.loss;
    weighted_loss_sum += score.loss * weight;
    weight_sum += weight;
    ++histogram[2 * bin_of(score.margin) + static_cast<std::size_t>(label >= 0.5F)];
  }
  [[gnu::always_inline]] void prefetch(const Score& score) const {
    __builtin_prefetch(&histogram[2 * bin_of(score.margin)]);
  }

  // Sets the examples, the losses and, for a classifier, the AUC.
  void report(LossType loss, Metrics& metrics) const;

 private:
  static std::size_t bin_of(float margin) {
    const auto magnitude = std::bit_cast<std::uint32_t>(std::abs(margin));
    const std::size_t rank = std::clamp(magnitude >> kDroppedBits, kFirstBin, kLastBin) - kFirstBin;
    return margin < 0 ? kBinsPerSign - 1 - rank : kBinsPerSign + rank;
  }
};

}  // namespace freshet
