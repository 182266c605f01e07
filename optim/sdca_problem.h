#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "freshet/sdca.h"
#include "optim/sdca.h"

namespace freshet {

// The inputs of the public solver, checked, and turned from groups of entries into examples over
// one v: the dense groups, then the sparse ones. The inputs must outlive it.
class SdcaProblem {
 public:
  SdcaProblem(const SdcaInputs& inputs, LossType loss);

  std::vector<double> v;
  std::vector<SdcaExample> examples;

 private:
  void check_examples(LossType loss) const;
  void add_weights(std::span<const float> weights, const char* kind, std::size_t group);
  void join_dense_groups();
  [[nodiscard]] std::vector<std::uint32_t> find_places(std::size_t group, std::size_t first) const;
  void gather(std::size_t begin, std::size_t end,
              std::span<const std::vector<std::uint32_t>> found);

  const SdcaInputs& inputs_;
  std::size_t dense_width_ = 0;
  std::span<const float> dense_;
  std::vector<float> joined_dense_;
  std::vector<std::uint32_t> places_;
  std::vector<float> values_;  // Empty if no group has any.
};

// Keeps the first words 0 and 1 free to mark a hash table's empty and deleted entries.
constexpr std::array<std::int64_t, 2> sdca_key(std::uint64_t low, std::uint64_t high) {
  return {static_cast<std::int64_t>(low < 2 ? low - 2 : low), static_cast<std::int64_t>(high)};
}

}  // namespace freshet
