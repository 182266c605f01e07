#pragma once

// The settings of a model that is made of embeddings and layers.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "engine/config/feature_settings.h"
#include "freshet/optimizer.h"
#include "optim/schedule.h"

namespace freshet {

struct OptimizerSettings {
  Optimizer rule;  // With the first rate of the schedule.
  Schedule schedule;
  std::string text;  // As the config has it.
};

// An embedding variable.
struct ColumnSettings {
  std::string name;  // In checkpoints.
  std::size_t width = 1;
  Initializer initializer{};
  std::size_t optimizer = 0;
};

// An embedding variable whose rows all come from one flat array, rather than from a table.
struct ScatteredSettings {
  ColumnSettings column;
  std::uint64_t size;
  bool with_sign_hash;
};

enum class Group { kWide, kDeep, kFm };
inline constexpr std::size_t kGroups = 3;

// What one feature gives to one group.
struct EmbeddingSettings {
  enum class Source {
    kColumn,     // `index` is among the columns of `table`.
    kScattered,  // `index` is among the scattered variables.
    kNumbers,    // The feature's values as they are.
  };

  std::size_t feature;
  Group group;
  std::size_t width;
  Source source = Source::kColumn;
  std::size_t table = 0;
  std::size_t index = 0;
  Combiner combiner = Combiner::kSum;
  std::string attention{};  // The name of a sequence's attention vector, if it has one.
};

enum class Activation {
  kLinear,
  kRelu,
  kLeakyRelu,
  kTanh,
  kSigmoid,
  kElu,
  kSelu,
  kGelu,
  kSwish,
  kDice
};

struct DnnSettings {
  std::vector<std::size_t> units;
  std::vector<float> dropout;  // For each layer.
  Activation activation = Activation::kRelu;
  bool batch_norm = false;
};

enum class Architecture { kLinear, kFm, kWideAndDeep, kDeepFm };

struct NetworkSettings {
  Architecture architecture = Architecture::kLinear;
  std::vector<EmbeddingSettings> embeddings;  // By group, and then in the order of its output.
  std::vector<ScatteredSettings> scattered;
  DnnSettings dnn;
  DnnSettings final_dnn;
  float dense_l2 = 0;
  float embedding_l2 = 0;

  std::vector<OptimizerSettings> optimizers;  // The last trains the dense variables.
  float embedding_gradient_scale = 1;
  float max_gradient_norm = 0;  // 0: no clipping.
  std::function<bool(const std::string& variable)> is_frozen;
  std::uint64_t seed = 0;

  // The group whose vectors FM multiplies.
  [[nodiscard]] Group interacting_group() const {
    return embeddings.back().group == Group::kFm ? Group::kFm : Group::kDeep;
  }
};

}  // namespace freshet
