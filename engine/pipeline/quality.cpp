#include "engine/pipeline/quality.h"

namespace freshet {

void Quality::report(LossType loss, Metrics& metrics) const {
  metrics.examples = examples;
  if (examples > 0) metrics.loss = loss_sum / static_cast<double>(examples);
  if (weight_sum > 0) metrics.weighted_loss = weighted_loss_sum / weight_sum;
  if (!is_classification(loss)) return;

  double negatives = 0;
  double positives = 0;
  double ordered_pairs = 0;
  for (std::size_t i = 0; i < histogram.size(); i += 2) {
    const auto bin_negatives = static_cast<double>(histogram[i]);
    const auto bin_positives = static_cast<double>(histogram[i + 1]);
    ordered_pairs += bin_positives * (negatives + bin_negatives / 2);
    negatives += bin_negatives;
    positives += bin_positives;
  }
  if (negatives > 0 && positives > 0) metrics.auc = ordered_pairs / (negatives * positives);
}

}  // namespace freshet
