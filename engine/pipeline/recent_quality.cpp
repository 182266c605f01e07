#include "engine/pipeline/recent_quality.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace freshet {

RecentQuality::RecentQuality(const Quality& lifetime)
    : lifetime_(lifetime), previous_{{}, lifetime.histogram}, current_(previous_) {}

void RecentQuality::add(std::span<const Example> examples, std::span<const Score> scores) {
  Sums sums = current_.sums;  // A copy can stay in registers.
  sums.examples += scores.size();
  for (std::size_t i = 0; i < scores.size(); ++i) {
    const double weight = examples[i].weight;
    sums.loss += scores[i].loss;
    sums.weight += weight;
    sums.weighted_loss += weight * scores[i].loss;
    sums.predictions += weight * scores[i].prediction;
    sums.labels += weight * examples[i].label;
  }
  current_.sums = sums;
  if (sums.examples < kStretch) return;
  std::swap(previous_, current_);
  current_.sums = {};
  current_.histogram_before = lifetime_.histogram;
}

Metrics::Window RecentQuality::report(LossType loss) const {
  const auto sum = [&](auto Sums::*part) { return previous_.sums.*part + current_.sums.*part; };
  Quality quality{sum(&Sums::examples), sum(&Sums::loss), sum(&Sums::weighted_loss),
                  sum(&Sums::weight)};
  std::ranges::transform(lifetime_.histogram, previous_.histogram_before, quality.histogram.begin(),
                         std::minus());
  Metrics figures;
  quality.report(loss, figures);

  Metrics::Window window{figures.examples, figures.loss, figures.weighted_loss, figures.auc};
  // A hinge predicts a margin, which is not on the labels' scale.
  if (!is_hinge(loss) && sum(&Sums::labels) > 0) {
    window.calibration = sum(&Sums::predictions) / sum(&Sums::labels);
  }
  return window;
}

}  // namespace freshet
