#pragma once

#include <span>
#include <string>
#include <vector>

#include "engine/model/model.h"
#include "engine/network/batch_keys.h"
#include "engine/network/lookup.h"
#include "optim/update_rule.h"

namespace freshet {

// An embedding variable of fixed size. Each component of each key's row has its own hashed place.
class ScatteredRows {
 public:
  // The settings must outlive it.
  ScatteredRows(const ScatteredSettings& scattered, const NetworkSettings& network);

  // Any thread may call it.
  void read(Lookup& lookup) const;
  // With a rule for each optimizer.
  void update(const Lookup& lookup, std::span<const UpdateRule> rules, float scale);

  void save(Tensors& tensors) const;
  void restore(const Tensors& tensors);
  // Takes the values, without their slots, while others read.
  void serve(const Tensors& tensors);

 private:
  // Calls visit(number, place, sign) for each of the lookup's floats, in order.
  template <class Visit>
  void for_each_place(const Lookup& lookup, Visit visit) const;

  const ScatteredSettings& settings_;
  bool frozen_;
  std::vector<std::string>
      names_;  // Of the values and of each slot, which a place has side by side.
  HugeVector<float> state_;

  // An update adds up the gradients of each place, as a lookup does those of each key.
  std::vector<BatchKeys::Occurrence> uses_;
  KeyIndex index_;
  Lookup places_;
  std::vector<Term> terms_;
  std::vector<float*> touched_;
  std::vector<float> gradients_;
};

}  // namespace freshet
