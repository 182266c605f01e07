#pragma once

#include <bit>

#include "engine/model/lanes.h"
#include "engine/model/model.h"

namespace freshet {

// Averages the lanes' margins, with the larger shares for those whose recent loss is lower.
class LaneMixer {
 public:
  LaneMixer() { derive_shares(); }

  // Any thread may call it.
  [[nodiscard]] double mix(const PerLane<float>& margins) const {
    double sum = 0;
    double total_share = 0;
    for (std::size_t lane = 0; lane < kLaneCount; ++lane) {
      const double share = load_shared(shares_[lane]);
      sum += share * margins[lane];
      total_share += share;
    }
    return sum / total_share;
  }

  // Takes each lane's weighted loss on one example, measured from that of a perfect prediction.
  void observe(const PerLane<double>& losses);

  [[nodiscard]] std::size_t leader() const;
  // Bits that change with every example, and survive a restart.
  [[nodiscard]] std::uint64_t noise() const { return std::bit_cast<std::uint64_t>(losses_[0]); }

  void save(Tensors& tensors) const;
  void restore(const Tensors& tensors);

 private:
  void derive_shares();

  // Sums in which the past fades.
  PerLane<double> losses_{};
  double examples_ = 0;

  PerLane<float> shares_{};  // Each is positive, so a reader may see any blend of old and new.
};

}  // namespace freshet
