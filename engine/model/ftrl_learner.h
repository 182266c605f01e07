#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

#include "engine/model/example_rows.h"
#include "engine/model/model.h"
#include "engine/support/huge_pages.h"

namespace freshet {

enum FtrlRowPart { kWeight, kAccumulator, kLinear, kFtrlRowFloats };
using FtrlRow = std::array<float, kFtrlRowFloats>;

using LoneFtrlRow = LoneRow<kFtrlRowFloats>;

// The inner loop of a linear model under FTRL.
struct FtrlLearner {
  // For the next example.
  [[nodiscard]] FtrlParams params() const;
  void learn(const ExampleBatch& batch, std::span<const std::uint64_t> steps,
             std::span<Score> scores);

  const ModelSettings& settings;
  TableSet& tables;
  LoneFtrlRow& bias;
  std::uint32_t batch_size;
  std::uint64_t examples = 0;  // All that it has learned.

  ExampleRowsMemory memory{};
  HugeVector<float> loaded{};  // The rows of one example, as vectors.
  LoneFtrlRow padding{};
};

}  // namespace freshet
