#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "engine/support/hashing.h"

namespace freshet {

class Vocabulary;

using FieldId = std::uint32_t;  // An index into DataSettings::fields.

enum class FieldType { kString, kInt32, kInt64, kFloat, kDouble };

constexpr bool is_integer(FieldType type) {
  return type == FieldType::kInt32 || type == FieldType::kInt64;
}
constexpr bool is_real(FieldType type) {
  return type == FieldType::kFloat || type == FieldType::kDouble;
}

struct FieldSettings {
  std::string name;
  FieldType type = FieldType::kString;
  std::string default_value{};
  bool feeds_feature = false;
};

// The most keys that one record may give, repeats included.
inline constexpr std::size_t kMaxKeysPerExample = std::numeric_limits<std::uint16_t>::max();

// How text or an integer becomes a key.
struct IdSettings {
  enum class Mode { kHash, kVocabulary, kIdentity };

  Mode mode = Mode::kHash;
  std::uint64_t modulus = kExactModulus;
  std::shared_ptr<const Vocabulary> vocabulary;
  std::uint64_t num_buckets = 0;  // An identity outside it becomes 0. 0: no bound.
};

enum class Normalizer { kNone, kLog1p, kSignedLog1p, kLog, kSqrt, kSquare, kAbs, kTanh, kSigmoid };

// How a number becomes a bucket or a weight.
struct NumberSettings {
  bool scaled = false;
  float min = 0;
  float range = 1;
  Normalizer normalizer = Normalizer::kNone;
  std::vector<float> boundaries;  // Sorted. With none, the number is the key's weight.
};

enum class FeatureType {
  kId,
  kRaw,
  kTag,
  kCombo,
  kLookup,
  kIdSequence,
  kRawSequence,
  kExpr,
  kLibsvm,
  kVw
};

constexpr bool is_numeric(FeatureType type) {
  return type == FeatureType::kRaw || type == FeatureType::kRawSequence ||
         type == FeatureType::kExpr;
}

// Of a feature that a network takes as plain numbers, or scatters.
inline constexpr std::uint16_t kNoTable = std::numeric_limits<std::uint16_t>::max();

enum class Combiner { kSum, kMean, kSqrtn, kMax, kMin };

struct FeatureSettings {
  std::string name;
  FeatureType type = FeatureType::kId;
  std::vector<FieldId> inputs;
  std::uint16_t table = 0;
  Combiner combiner = Combiner::kSum;  // Scales the weights of the feature's keys in one example.

  IdSettings id;
  int precision = -1;  // Decimals of a real column as text.

  NumberSettings number;
  std::uint32_t dimension = 1;
  std::optional<Combiner> part_combiner;  // Pools the parts of a raw cell.

  std::string separator;
  std::optional<std::string> kv_separator;
  std::optional<std::string> part_separator;  // Of a sequence's step, or of a raw cell.
  std::size_t max_elements = std::numeric_limits<std::size_t>::max();  // Steps, or lookup matches.
  std::uint32_t sequence_length = 1;
  bool marks_steps = false;  // For step_of().
  std::string join_separator;
  std::vector<std::string> input_separators;
  std::string expression;
};

}  // namespace freshet
