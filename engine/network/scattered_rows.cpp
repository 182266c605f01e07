#include "engine/network/scattered_rows.h"

#include <array>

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
[[gnu::flatten]] void ScatteredRows::for_each_place(const Lookup& lookup, Visit visit) const {
  // Each place is a cache miss, so it is asked for well before its visit.
  constexpr std::size_t kLead = 32;
  std::array<ScatteredSlot, kLead> ahead{};
  const auto visit_found = [&](std::size_t number) {
    const auto [index, sign] = ahead[number % kLead];
    visit(number, index, settings_.with_sign_hash ? sign : 1);
  };
  std::size_t found = 0;
  for (const std::uint64_t key : lookup.keys) {
    for (std::size_t component = 0; component < settings_.column.width; ++component, ++found) {
      if (found >= kLead) visit_found(found - kLead);
      ScatteredSlot& slot = ahead[found % kLead];
      slot = scattered_slot(kCrossHashKey, component, key, settings_.size);
      slot.index *= names_.size();
      __builtin_prefetch(&state_[slot.index]);
    }
  }
  for (std::size_t left = std::min(found, kLead); left > 0; --left) visit_found(found - left);
}

void ScatteredRows::read(Lookup& lookup) const {
  float* values = lookup.columns.front().value[0];
  for_each_place(lookup, [&](std::size_t number, std::size_t place, float sign) {
    values[number] = sign * load_shared(state_[place]);
  });
}

void ScatteredRows::update(const Lookup& lookup, std::span<const UpdateRule> rules, float scale) {
  if (frozen_) return;
  const float* gradients = lookup.columns.front().gradient[0];
  uses_.resize(lookup.keys.size() * settings_.column.width);
  for_each_place(lookup, [&](std::size_t number, std::size_t place, float sign) {
    uses_[number] = {place, sign * gradients[number], 0};
  });
  index_.begin(uses_.size(), places_);
  index_.add(uses_, places_, terms_);
  index_.end(places_);
  gradients_.assign(places_.keys.size(), 0);
  for (const Term& term : terms_) gradients_[term.row] += term.weight;
  touched_.clear();
  for (const std::uint64_t place : places_.keys) touched_.push_back(&state_[place]);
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
