#include "engine/network/dense_variables.h"

#include <numeric>

#include "engine/network/arrays.h"
#include "optim/random.h"

namespace freshet {
namespace {

constexpr std::size_t kCacheLineFloats = 16;
constexpr std::size_t kPieceFloats = 32'768;

// Glorot and Bengio's uniform draw, for a kernel of shape [in, out].
void draw_kernel(const DenseVariable& kernel, Random random, std::span<float> values) {
  const double limit = std::sqrt(6 / static_cast<double>(kernel.shape[0] + kernel.shape[1]));
  for (float& value : values) value = static_cast<float>(limit * (2 * random.fraction() - 1));
}

}  // namespace

std::size_t DenseLayout::add(DenseVariable variable) {
  variable.offset = floats_;
  variable.size = std::accumulate(variable.shape.begin(), variable.shape.end(), std::size_t{1},
                                  std::multiplies());
  floats_ += (variable.size + kCacheLineFloats - 1) / kCacheLineFloats * kCacheLineFloats;
  return variables_.emplace_back(std::move(variable)).offset;
}

DenseVariables::DenseVariables(DenseLayout layout, const NetworkSettings& settings)
    : layout_(std::move(layout)),
      l2_(settings.dense_l2),
      slots_(slot_names(settings.optimizers.back().rule)),
      state_(layout_.floats() * (1 + slots_.size())),
      gradients_(layout_.floats()) {
  for (const DenseVariable& variable : layout_.variables()) {
    const std::span values(&state_[variable.offset], variable.size);
    const bool kernel = variable.kind == DenseVariable::Kind::kKernel;
    std::ranges::fill(values, variable.start);
    if (kernel) draw_kernel(variable, Random(variable_seed(settings, variable.name)), values);
    if (variable.kind == DenseVariable::Kind::kAverage) continue;
    initialize_slots(settings.optimizers.back().rule, state_.data(),
                     {variable.offset, variable.size, layout_.floats()});
    if (settings.is_frozen(variable.name)) continue;
    for (std::size_t at = 0; at < variable.size; at += kPieceFloats) {
      pieces_.push_back(
          {{variable.offset + at, std::min(kPieceFloats, variable.size - at), layout_.floats()},
           kernel});
    }
  }
  publish();
}

// A moving average has no gradient, so its change travels in that place.
void DenseVariables::sum_across(Team& team, float share) {
  const auto for_each_average = [&](auto visit) {
    for (const DenseVariable& variable : layout_.variables()) {
      if (variable.kind != DenseVariable::Kind::kAverage) continue;
      const auto of = [&](AlignedFloats& floats) {
        return as_array(&floats[variable.offset], variable.size);
      };
      visit(of(state_), of(current_), of(gradients_));
    }
  };
  if (share == 0) std::ranges::fill(gradients_, 0.0F);
  for_each_average(
      [&](auto value, auto before, auto change) { change = share * (value - before); });
  team.sum(gradients_);
  for_each_average([&](auto value, auto before, auto change) { value = before + change; });
}

void DenseVariables::add_penalty(const Pass& pass) {
  if (l2_ == 0) return;
  pass.for_each(pieces_.size(), [&](std::size_t i) {
    const auto [part, penalised] = pieces_[i];
    if (!penalised) return;
    as_array(&gradients_[part.offset], part.width) +=
        l2_ * as_array(&state_[part.offset], part.width);
  });
}

double DenseVariables::squared_gradient_norm() const {
  double sum = 0;
  for (const auto& [part, penalised] : pieces_) {
    sum += as_array(&gradients_[part.offset], part.width).cast<double>().square().sum();
  }
  return sum;
}

void DenseVariables::step(const UpdateRule& rule, float scale, const Pass& pass) {
  pass.for_each(pieces_.size(), [&](std::size_t i) {
    rule.apply_alone(state_.data(), pieces_[i].part, &gradients_[pieces_[i].part.offset], scale);
  });
}

template <class Visit>
void DenseVariables::for_each_tensor(Visit visit) const {
  for (const DenseVariable& variable : layout_.variables()) {
    visit(variable.name, variable.offset, variable);
    if (variable.kind == DenseVariable::Kind::kAverage) continue;
    for (std::size_t slot = 0; slot < slots_.size(); ++slot) {
      visit(variable.name + "/" + slots_[slot], variable.offset + (slot + 1) * layout_.floats(),
            variable);
    }
  }
}

void DenseVariables::save(Tensors& tensors) const {
  for_each_tensor([&](const std::string& name, std::size_t offset, const DenseVariable& variable) {
    tensors[name] = std::vector(&state_[offset], &state_[offset] + variable.size);
  });
}

TensorShapes DenseVariables::shapes() const {
  TensorShapes shapes;
  for_each_tensor([&](const std::string& name, std::size_t, const DenseVariable& variable) {
    shapes[name] = variable.shape;
  });
  return shapes;
}

void DenseVariables::restore(const Tensors& tensors) {
  for_each_tensor([&](const std::string& name, std::size_t offset, const DenseVariable& variable) {
    std::ranges::copy(tensor_of<float>(tensors, name, variable.size), &state_[offset]);
  });
  publish();
}

void DenseVariables::serve(const Tensors& tensors) {
  for (const DenseVariable& variable : variables()) {
    std::ranges::copy(tensor_of<float>(tensors, variable.name, variable.size),
                      &state_[variable.offset]);
  }
  publish();
}

void DenseVariables::publish() {
  spare_.assign(state_.data(), state_.data() + layout_.floats());
  published_ = spare_.data();
  retired_.push(reclaimer_.epoch(), std::exchange(current_, std::move(spare_)));
  spare_ = {};
  retired_.release_before(reclaimer_.advance(),
                          [&](AlignedFloats& unread) { spare_ = std::move(unread); });
}

std::uint64_t variable_seed(const NetworkSettings& settings, const std::string& name) {
  return Random(settings.seed, fingerprint(name))();
}

}  // namespace freshet
