#pragma once

#include <boost/unordered/unordered_flat_map.hpp>
#include <span>
#include <string>
#include <vector>

#include "engine/model/model.h"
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
  // Calls visit(row, component, place, sign).
  template <class Visit>
  void for_each_place(const Lookup& lookup, Visit visit) const;

  const ScatteredSettings& settings_;
  bool frozen_;
  std::vector<std::string>
      names_;  // Of the values and of each slot, which a place has side by side.
  std::vector<float> state_;

  boost::unordered_flat_map<std::uint64_t, std::size_t> numbers_;  // Of the places in `touched_`.
  std::vector<float*> touched_;
  std::vector<float> gradients_;
};

}  // namespace freshet
