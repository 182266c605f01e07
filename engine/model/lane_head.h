#pragma once

#include "engine/model/label_scale.h"
#include "engine/model/lane_mixer.h"

namespace freshet {

// The part of the lanes that lies beyond their margins: it turns those into one prediction, and
// into a gradient for each lane.
class LaneHead {
 public:
  explicit LaneHead(LossType loss) : loss_(loss), labels_(loss) {}

  // Any thread may call it.
  [[nodiscard]] Score score(const PerLane<float>& margins, float label) const;

  // Learns how well each lane did. Returns the weighted gradients, in the labels' gradient_unit().
  PerLane<float> learn(const PerLane<float>& margins, const Example& example);

  // In place of both, for a caller that has the lanes' losses. Returns the margin of the
  // prediction.
  float mix_and_observe(const PerLane<float>& margins, const PerLane<float>& losses, float weight);

  [[nodiscard]] LossType loss() const { return loss_; }
  [[nodiscard]] const LabelScale& labels() const { return labels_; }
  [[nodiscard]] std::uint64_t noise() const { return mixer_.noise(); }
  [[nodiscard]] double leading_rate() const { return kLaneRates[mixer_.leader()]; }

  void save(Tensors& tensors) const;
  // Others may call score() meanwhile.
  void restore(const Tensors& tensors);

 private:
  [[nodiscard]] PerLane<float> bounded(PerLane<float> margins) const;

  LossType loss_;
  LabelScale labels_;
  LaneMixer mixer_;
};

}  // namespace freshet
