#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/features/example_batch.h"
#include "engine/pipeline/quality.h"

namespace freshet {

// Quality over the latest examples: the stretch that is under way and the one before it. Their AUC
// comes from what the lifetime's histogram has gained, so no example is binned twice.
class RecentQuality {
 public:
  // A stretch ends with the batch that brings it to this many examples.
  static constexpr std::uint64_t kStretch = 50'000;

  // `lifetime` must outlive it.
  explicit RecentQuality(const Quality& lifetime);

  // Call it once these scores are in the lifetime's quality.
  void add(std::span<const Example> examples, std::span<const Score> scores);
  [[nodiscard]] Metrics::Window report(LossType loss) const;

 private:
  struct Sums {
    std::uint64_t examples = 0;
    double loss = 0;
    double weight = 0;
    // Each term is multiplied by its sample weight.
    double weighted_loss = 0;
    double predictions = 0;
    double labels = 0;
  };
  struct Stretch {
    Sums sums;
    std::vector<std::int64_t> histogram_before;
  };

  const Quality& lifetime_;
  Stretch previous_;
  Stretch current_;
};

}  // namespace freshet
