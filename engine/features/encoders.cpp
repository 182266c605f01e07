#include "engine/features/encoders.h"

#include <cmath>

#include "engine/config/vocabulary.h"

namespace freshet {
namespace {

// Through a double, which is several times faster than the library's float log1p.
float log_one_plus(float value) {
  return std::abs(value) < 1e-8F ? value : static_cast<float>(std::log(1.0 + value));
}

}  // namespace

float normalize(Normalizer normalizer, float value) {
  switch (normalizer) {
    case Normalizer::kNone:
      break;
    case Normalizer::kLog1p:
      return log_one_plus(value);
    case Normalizer::kSignedLog1p:
      return std::copysign(log_one_plus(std::abs(value)), value);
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

std::uint64_t vocabulary_key(const IdSettings& id, std::string_view text, FeatureOutput& out) {
  const std::optional<std::uint64_t> position = id.vocabulary->find(text);
  if (!position) ++out.unknown_ids;
  return position.value_or(0);
}

}  // namespace freshet
