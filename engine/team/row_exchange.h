#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "engine/table/distinct_keys.h"
#include "engine/team/team.h"

namespace freshet {

// One step's traffic between the ranks that want rows and those that own them: keys go to their
// owners, values come back, and gradients follow the keys. All calls are collective, in that order.
class RowExchange {
 public:
  // By table, how many values and gradients a key has.
  RowExchange(Team& team, std::vector<std::size_t> widths);

  // Returns the distinct keys that any rank wants of this one, with their counts added up.
  std::span<const CountedKey> ask(std::span<const CountedKey> wanted);

  // Calls give(owned, float* values) for each key that was asked for here, then take(wanted, const
  // float* values) for each that this rank wanted. Both get the key's place in its list.
  template <class Give, class Take>
  void fetch(Give give, Take take) {
    pass(asked_, give, wanted_, take);
  }

  // The other way. add(owned, const float* gradients) is called for each rank that wanted the key,
  // in a fixed order.
  template <class Give, class Add>
  void push(Give give, Add add) {
    pass(wanted_, give, asked_, add);
  }

 private:
  // Keys in the order of the ranks at the other end.
  struct Route {
    std::vector<CountedKey> keys;
    std::vector<std::size_t> counts;    // By rank.
    std::vector<std::uint32_t> places;  // Of each key, in the caller's list.
    std::vector<std::size_t> bytes;     // By rank.
    std::vector<float> floats;

    std::size_t first_own = 0;  // Where those begin that stay on this rank.
    std::size_t own = 0;

    void make_room(std::span<const std::size_t> widths, std::size_t own_rank);

    // Visits those that travel.
    template <class Visit>
    void for_each(std::span<const std::size_t> widths, Visit visit) {
      float* next = floats.data();
      const auto visit_all = [&](std::size_t begin, std::size_t end) {
        for (std::size_t i = begin; i < end; next += widths[keys[i++].table])
          visit(places[i], next);
      };
      visit_all(0, first_own);
      visit_all(first_own + own, keys.size());
    }
  };

  template <class Give, class Take>
  void pass(Route& from, Give give, Route& to, Take take) {
    from.for_each(widths_, give);
    team_.exchange(from.floats.data(), from.bytes, to.floats.data(), to.bytes);
    to.for_each(widths_, take);
    for (std::size_t i = 0; i < from.own; ++i) {
      give(from.places[from.first_own + i], own_row_.data());
      take(to.places[to.first_own + i], own_row_.data());
    }
  }

  void sort_by_owner(std::span<const CountedKey> wanted);

  Team& team_;
  Shard shard_;
  std::vector<std::size_t> widths_;
  std::vector<float> own_row_;
  Route wanted_;
  Route asked_;
  DistinctKeys owned_;
};

}  // namespace freshet
