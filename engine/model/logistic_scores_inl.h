// Highway includes this once for each instruction set.
#if defined(FRESHET_MODEL_LOGISTIC_SCORES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef FRESHET_MODEL_LOGISTIC_SCORES_INL_H
#undef FRESHET_MODEL_LOGISTIC_SCORES_INL_H
#else
#define FRESHET_MODEL_LOGISTIC_SCORES_INL_H
#endif

#include <algorithm>
#include <array>
#include <span>

#include "engine/features/example_batch.h"
#include "optim/logistic_inl.h"
#include "optim/loss.h"

HWY_BEFORE_NAMESPACE();
namespace freshet::HWY_NAMESPACE {

// Fills in scores that have only their margins. Learning does not wait for the rest, so a learner
// leaves it until the end of its batch.
HWY_INLINE void complete_logistic_scores(std::span<const Example> examples,
                                         std::span<Score> scores) {
  constexpr std::size_t kBlock = 64;
  const hn::CappedTag<float, 16> tag;
  std::array<float, kBlock> margins{};
  std::array<float, kBlock> labels{};
  std::array<float, kBlock> predictions;
  std::array<float, kBlock> losses;
  for (std::size_t first = 0; first < scores.size(); first += kBlock) {
    const std::size_t count = std::min(kBlock, scores.size() - first);
    for (std::size_t i = 0; i < count; ++i) {
      margins[i] = scores[first + i].margin;
      labels[i] = examples[first + i].label;
    }
    for (std::size_t i = 0; i < count; i += hn::Lanes(tag)) {
      const auto own = hn::LoadU(tag, &margins[i]);
      hn::StoreU(sigmoid(own), tag, &predictions[i]);
      hn::StoreU(logistic_loss(own, hn::LoadU(tag, &labels[i])), tag, &losses[i]);
    }
    for (std::size_t i = 0; i < count; ++i) {
      scores[first + i] = {predictions[i], margins[i], losses[i], predictions[i] - labels[i]};
    }
  }
}

}  // namespace freshet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
