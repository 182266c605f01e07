#pragma once

// What the tests on combiners.json and scattered.json share.

#include <algorithm>
#include <iterator>
#include <vector>

#include "freshet/bags.h"
#include "tests/support/golden.h"

namespace freshet::testing {

template <class T>
std::vector<T> flattened(const Json& nested) {
  if (!nested.is_array()) return {nested.get<T>()};
  std::vector<T> all;
  for (const Json& part : nested) std::ranges::copy(flattened<T>(part), std::back_inserter(all));
  return all;
}

inline BagCombiner as_combiner(const Json& name) {
  if (name == "sum") return BagCombiner::kSum;
  return name == "mean" ? BagCombiner::kMean : BagCombiner::kSqrtn;
}

}  // namespace freshet::testing
