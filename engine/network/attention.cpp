#include "engine/network/attention.h"

#include "engine/network/arrays.h"

namespace freshet {

Attention::Attention(std::size_t width, const std::string& name, DenseLayout& layout)
    : steps(width),
      out(width),
      kernel_(
          layout.add({name, {static_cast<std::int64_t>(width), 1}, DenseVariable::Kind::kKernel})) {
}

void Attention::find_steps(std::span<Term> terms, std::span<const std::uint16_t> step_numbers,
                           const Pass& pass) {
  sequences_.assign(pass.examples, {});
  std::uint32_t count = 0;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    Sequence& sequence = sequences_[terms[i].example];
    if (sequence.length == 0) sequence.begin = count;
    if (sequence.length <= step_numbers[i]) sequence.end = ++count;
    sequence.length = step_numbers[i] + 1;
    terms[i].example = count - 1;
  }
  steps.set_height(count, pass.training());
  out.set_height(pass.examples, pass.training());
  shares_.resize(count);
}

void Attention::forward(const Pass& pass) {
  const auto kernel = as_array(pass.variables + kernel_, out.width());
  for (std::size_t i = 0; i < pass.examples; ++i) {
    const auto [begin, end, length] = sequences_[i];
    const auto empty_steps = static_cast<float>(length - (end - begin));
    float highest = empty_steps > 0 ? 0 : std::numeric_limits<float>::lowest();
    for (std::size_t t = begin; t < end; ++t) {
      highest = std::max(highest, shares_[t] = (kernel * row_of(steps.value, t)).sum());
    }
    float total = empty_steps > 0 ? empty_steps * std::exp(-highest) : 0;
    for (std::size_t t = begin; t < end; ++t) total += shares_[t] = std::exp(shares_[t] - highest);
    auto pooled = row_of(out.value, i).setZero();
    for (std::size_t t = begin; t < end; ++t)
      pooled += (shares_[t] /= total) * row_of(steps.value, t);
  }
}

void Attention::backward(const Pass& pass) {
  const auto kernel = as_array(pass.variables + kernel_, out.width());
  auto to_kernel = as_array(pass.gradients + kernel_, out.width()).setZero();
  for (std::size_t i = 0; i < pass.examples; ++i) {
    const auto to_out = row_of(out.gradient, i);
    for (std::size_t t = sequences_[i].begin; t < sequences_[i].end; ++t) {
      const auto step = row_of(steps.value, t);
      const float to_score = shares_[t] * (to_out * (step - row_of(out.value, i))).sum();
      row_of(steps.gradient, t) = shares_[t] * to_out + to_score * kernel;
      to_kernel += to_score * step;
    }
  }
}

}  // namespace freshet
