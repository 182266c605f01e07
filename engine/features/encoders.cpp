#include "engine/features/encoders.h"

#include <cmath>

#include "engine/config/vocabulary.h"

namespace freshet {
namespace {

float normalize(Normalizer normalizer, float value) {
  switch (normalizer) {
    case Normalizer::kNone:
      break;
    case Normalizer::kLog1p:
      return std::log1p(value);
    case Normalizer::kSignedLog1p:
      return std::copysign(std::log1p(std::abs(value)), value);
    case Normalizer::kLog:
      return std::log(value);
    case Normalizer::kSqrt:
      return std::sqrt(value);
    case Normalizer::kSquare:
      return value * value;
    case Normalizer::kAbs:
      return std::abs(value);
    case Normalizer::kTanh:
      return std::tanh(value);
    case Normalizer::kSigmoid:
      return 1 / (1 + std::exp(-value));
  }
  return value;
}

}  // namespace

std::uint64_t vocabulary_key(const IdSettings& id, std::string_view text, FeatureOutput& out) {
  const std::optional<std::uint64_t> position = id.vocabulary->find(text);
  if (!position) ++out.unknown_ids;
  return position.value_or(0);
}

// A binary search whose branches do not depend on the value.
std::size_t bucket_of(std::span<const float> edges, float value) {
  std::size_t first = 0;
  for (std::size_t candidates = edges.size() + 1; candidates > 1;) {
    const std::size_t half = candidates / 2;
    first += static_cast<std::size_t>(!(value < edges[first + half - 1])) * half;
    candidates -= half;
  }
  return first;
}

void emit_number(const FeatureSettings& feature, std::size_t position, float value,
                 FeatureOutput& out) {
  const NumberSettings& number = feature.number;
  if (number.scaled) value = (value - number.min) / number.range;
  value = normalize(number.normalizer, value);
  if (number.boundaries.empty()) return emit_weighted(feature, position, value, out);
  const std::size_t buckets = number.boundaries.size() + 1;
  out.keys.add(feature.table, position * buckets + bucket_of(number.boundaries, value));
}

}  // namespace freshet
