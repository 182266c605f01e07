#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/model/model.h"
#include "engine/team/linear_exchange.h"

namespace freshet {

enum FtrlRowPart { kWeight, kAccumulator, kLinear, kFtrlRowFloats };
using FtrlRow = std::array<float, kFtrlRowFloats>;

// A row outside the tables. As in them, four readable bytes come before it.
struct alignas(16) LoneFtrlRow {
  float lead = 0;
  FtrlRow values{};
};

// The inner loop of a linear model under FTRL.
struct FtrlLearner {
  // For the next example.
  [[nodiscard]] FtrlParams params() const;
  void learn(const ExampleBatch& batch, std::span<const std::uint64_t> steps,
             std::span<Score> scores);
  // One step for the batch of a whole team, on the sum of its gradients.
  void learn_together(LinearExchange& exchange, const ExampleBatch& batch, std::uint64_t step,
                      std::span<Score> scores);

  const ModelSettings& settings;
  TableSet& tables;
  LoneFtrlRow& bias;
  std::uint32_t batch_size;
  std::uint64_t examples = 0;  // All that it has learned.

  // The rows and values of one example, padded to whole vectors.
  std::vector<float*> rows{};
  std::vector<float> values{};
  LoneFtrlRow padding{};
};

}  // namespace freshet
