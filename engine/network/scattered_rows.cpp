#include "engine/network/scattered_rows.h"

#include "engine/network/dense_variables.h"
#include "engine/table/scattered_slots.h"
#include "optim/initializer.h"

namespace freshet {
namespace {

constexpr RowPart kOnePlace{0, 1, 1};

}  // namespace

ScatteredRows::ScatteredRows(const ScatteredSettings& scattered, const NetworkSettings& network)
    : settings_(scattered),
      frozen_(network.is_frozen(scattered.column.name)),
      names_{scattered.column.name} {
  const ColumnSettings& column = scattered.column;
  const Optimizer& optimizer = network.optimizers[column.optimizer].rule;
  for (const std::string& slot : slot_names(optimizer)) names_.push_back(column.name + "/" + slot);
  state_.resize(scattered.size * names_.size());
  const std::uint64_t seed = variable_seed(network, column.name);
  for (std::uint64_t place = 0; place < scattered.size; ++place) {
    float* state = &state_[place * names_.size()];
    initial_values(column.initializer, seed, place, {state, 1});
    initialize_slots(optimizer, state, kOnePlace);
  }
}

template <class Visit>
void ScatteredRows::for_each_place(const Lookup& lookup, Visit visit) const {
  for (std::size_t row = 0; row < lookup.keys.size(); ++row) {
    for (std::size_t component = 0; component < settings_.column.width; ++component) {
      const auto [place, sign] =
          scattered_slot(kCrossHashKey, component, lookup.keys[row], settings_.size);
      visit(row, component, place * names_.size(), settings_.with_sign_hash ? sign : 1);
    }
  }
}

void ScatteredRows::read(Lookup& lookup) const {
  Matrix& values = lookup.columns.front().value;
  for_each_place(lookup,
                 [&](std::size_t row, std::size_t component, std::size_t place, float sign) {
                   values[row][component] = sign * load_shared(state_[place]);
                 });
}

void ScatteredRows::update(const Lookup& lookup, std::span<const UpdateRule> rules, float scale) {
  if (frozen_) return;
  numbers_.clear();
  touched_.clear();
  gradients_.clear();
  const Matrix& gradients = lookup.columns.front().gradient;
  for_each_place(lookup,
                 [&](std::size_t row, std::size_t component, std::size_t place, float sign) {
                   const auto [number, added] = numbers_.emplace(place, touched_.size());
                   if (added) {
                     touched_.push_back(&state_[place]);
                     gradients_.push_back(0);
                   }
                   gradients_[number->second] += sign * gradients[row][component];
                 });
  rules[settings_.column.optimizer].apply(touched_, kOnePlace, gradients_.data(), scale);
}

void ScatteredRows::save(Tensors& tensors) const {
  for (std::size_t part = 0; part < names_.size(); ++part) {
    std::vector<float> values(settings_.size);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = state_[i * names_.size() + part];
    tensors[names_[part]] = std::move(values);
  }
}

void ScatteredRows::serve(const Tensors& tensors) {
  const auto& values = tensor_of<float>(tensors, names_.front(), settings_.size);
  for (std::size_t i = 0; i < values.size(); ++i)
    store_shared(state_[i * names_.size()], values[i]);
}

void ScatteredRows::restore(const Tensors& tensors) {
  for (std::size_t part = 0; part < names_.size(); ++part) {
    const auto& values = tensor_of<float>(tensors, names_[part], settings_.size);
    for (std::size_t i = 0; i < values.size(); ++i) state_[i * names_.size() + part] = values[i];
  }
}

}  // namespace freshet
