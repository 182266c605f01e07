#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "engine/network/dense_variables.h"
#include "engine/network/pooling.h"

namespace freshet {

// Pools a sequence as sum_t a_t e_t, where a = softmax(u . e_t) over its steps. A step with no
// token is a zero vector that takes its share, unless it comes after the last token.
class Attention {
 public:
  Attention(std::size_t width, const std::string& name, DenseLayout& layout);

  // Renumbers the terms by step, where they were by example. `step_numbers` has one for each.
  void find_steps(std::span<Term> terms, std::span<const std::uint16_t> step_numbers,
                  const Pass& pass);
  // From `steps` to `out`, and back.
  void forward(const Pass& pass);
  void backward(const Pass& pass);

  Signal steps;  // Those that have a token.
  Signal out;

 private:
  struct Sequence {
    std::uint32_t begin = 0;  // In `steps`.
    std::uint32_t end = 0;
    std::uint32_t length = 0;
  };

  std::size_t kernel_;
  std::vector<Sequence> sequences_;
  std::vector<float> shares_;
};

}  // namespace freshet
