#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "optim/parallel.h"

namespace freshet {

// One run of a network over some examples.
struct Pass {
  std::size_t examples;
  const float* variables;  // The dense ones, each at its offset.

  // The rest is for training.
  float* gradients = nullptr;  // Likewise.
  float* averages = nullptr;   // `variables`, to update batch norm's. Null: use them instead.
  std::uint64_t seed = 0;
  double loss_scale = 1;  // The loss is this times the sum over the examples.

  [[nodiscard]] bool training() const { return gradients != nullptr; }

  // Calls work(begin, end) for runs of `size`. Only a large training batch uses more threads.
  template <class Work>
  void for_shares(std::size_t count, std::size_t size, Work work) const {
    constexpr std::size_t kWorthThreads = 128;
    if (training() && examples >= kWorthThreads) {
      return parallel_shares(count, size, [&](auto, auto begin, auto end) { work(begin, end); });
    }
    for (std::size_t at = 0; at < count; at += size) work(at, std::min(count, at + size));
  }
  template <class Work>
  void for_each(std::size_t count, Work work) const {
    for_shares(count, 1, [&](std::size_t i, std::size_t) { work(i); });
  }
  template <class Work>
  void for_examples(Work work) const {
    for_shares(examples, 128, work);
  }
};

}  // namespace freshet
