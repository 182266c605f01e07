#include "optim/initializer.h"

#include <algorithm>
#include <array>
#include <boost/math/special_functions/erf.hpp>
#include <cmath>
#include <numbers>

#include "optim/random.h"

namespace freshet {
namespace {

// Turns 32 random bits into a draw from the standard normal distribution, cut off at `limit`, by
// interpolating in a table of its quantiles.
class NormalQuantiles {
 public:
  explicit NormalQuantiles(double limit) : mass_(std::erf(limit / std::numbers::sqrt2)) {
    for (std::uint32_t cell = kTailCells; cell <= kCells - kTailCells; ++cell) {
      edges_[cell] = exact(static_cast<double>(cell) / kCells);
    }
  }

  float operator()(std::uint32_t bits) const {
    const std::uint32_t cell = bits / kCellSize;
    if (cell < kTailCells || cell >= kCells - kTailCells) return exact((bits + 0.5) * 0x1p-32);
    const float fraction = static_cast<float>(bits % kCellSize) / kCellSize;
    return edges_[cell] + fraction * (edges_[cell + 1] - edges_[cell]);
  }

 private:
  static constexpr std::uint32_t kCells = 2048;
  static constexpr std::uint32_t kCellSize = (std::uint64_t{1} << 32) / kCells;
  static constexpr std::uint32_t kTailCells = 2;  // At each end. They are too curved for a line.

  [[nodiscard]] float exact(double share) const {
    using InDoubles = boost::math::policies::policy<boost::math::policies::promote_double<false>>;
    return static_cast<float>(std::numbers::sqrt2 *
                              boost::math::erf_inv((2 * share - 1) * mass_, InDoubles()));
  }

  double mass_;  // Within the limit.
  std::array<float, kCells + 1> edges_{};
};

void fill_with_constants(std::span<const float> constants, std::uint64_t key,
                         std::span<float> values) {
  std::ranges::fill(values, constants.empty() ? 0 : constants.back());
  if (key >= constants.size()) return;
  const auto own = constants.subspan(std::min(key * values.size(), constants.size()));
  std::copy_n(own.begin(), std::min(own.size(), values.size()), values.begin());
}

}  // namespace

void initial_values(const Initializer& initializer, std::uint64_t seed, std::uint64_t key,
                    std::span<float> values) {
  if (initializer.kind == Initializer::Kind::kConstant) {
    return fill_with_constants(initializer.constants, key, values);
  }
  static const NormalQuantiles whole(INFINITY);
  static const NormalQuantiles truncated(2);
  const NormalQuantiles& normal =
      initializer.kind == Initializer::Kind::kNormal ? whole : truncated;
  const auto draw = [&normal, mean = initializer.mean, stddev = initializer.stddev](auto bits) {
    return mean + stddev * normal(static_cast<std::uint32_t>(bits));
  };
  Random random(seed, key);
  for (std::size_t i = 0; i < values.size(); i += 2) {
    const std::uint64_t bits = random();
    values[i] = draw(bits);
    if (i + 1 < values.size()) values[i + 1] = draw(bits >> 32);
  }
}

}  // namespace freshet
