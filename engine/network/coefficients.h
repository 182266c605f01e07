#pragma once

#include <span>

#include "optim/combiner.h"

namespace freshet {

// Turns the weights of one bag into coefficients. One that is dropped gets 0.
template <class Member>
void apply_combiner(BagCombiner combiner, std::span<Member> bag, float Member::*weight) {
  for (Member& one : bag) one.*weight = combiner_keeps(combiner, one.*weight) ? one.*weight : 0;
  const double scale = combiner_scale(combiner, bag, weight);
  for (Member& one : bag) {
    one.*weight = one.*weight == 0 ? 0 : static_cast<float>(one.*weight * scale);
  }
}

}  // namespace freshet
