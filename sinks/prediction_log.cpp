#include "sinks/prediction_log.h"

#include <array>
#include <charconv>

namespace freshet {

void PredictionLog::write(std::span<const Outcome> outcomes) {
  std::array<char, 32> line{};
  for (const Outcome& outcome : outcomes) {
    char* end = std::to_chars(line.begin(), line.end(), outcome.prediction).ptr;
    *end++ = '\n';
    file_.write({line.data(), end});
  }
}

}  // namespace freshet
