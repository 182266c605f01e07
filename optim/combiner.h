#pragma once

// A vector's coefficient in its bag is its weight times the bag's scale, if the combiner keeps it.

#include <cmath>
#include <functional>

#include "freshet/bags.h"

namespace freshet {

constexpr bool combiner_keeps(BagCombiner combiner, float weight) {
  return combiner == BagCombiner::kSum || weight > 0;
}

// `kept` has the members of one bag that the combiner keeps.
template <class Members, class WeightOf = std::identity>
double combiner_scale(BagCombiner combiner, const Members& kept, WeightOf weight_of = {}) {
  if (combiner == BagCombiner::kSum) return 1;
  double total = 0;
  for (const auto& member : kept) {
    const double weight = std::invoke(weight_of, member);
    total += combiner == BagCombiner::kMean ? weight : weight * weight;
  }
  return 1 / (combiner == BagCombiner::kMean ? total : std::sqrt(total));
}

}  // namespace freshet
